package paste

import (
	"cmp"
	"slices"
	"strings"

	"mcp-sandbox/clients/cmdline"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/internal/lazy"
)

// readTree finds the servers of a parsed block, in the form of any client.
func readTree(doc *document.Doc) (Block, error) {
	block := Block{Inputs: map[string]Input{}}
	entries := block.search(doc.Root)
	if len(entries) == 0 && surelyServer(doc.Root) {
		entries = []*document.Value{doc.Root}
	} else if len(entries) == 0 {
		entries = slices.DeleteFunc(slices.Clone(doc.Root.Children()), func(v *document.Value) bool { return !surelyServer(v) })
	}
	for _, v := range entries {
		s, err := readServer(doc, v)
		if err != nil {
			return Block{}, err
		}
		block.Servers = append(block.Servers, s)
	}
	return block, nil
}

// search returns the entries of each list of servers at or below v, and takes in the inputs beside those.
func (b *Block) search(v *document.Value) (entries []*document.Value) {
	name := strings.ToLower(v.Key[strings.LastIndexByte(v.Key, '.')+1:])
	lists := slices.Contains([]string{"mcpservers", "mcp_servers", "servers", "mcp", "context_servers", "extensions"}, name)
	for _, child := range v.Children() {
		switch {
		case lists && isServer(child):
			entries = append(entries, child)
		case name == "inputs":
			b.Inputs[child.Get("id").Text()] = Input{child.Get("description").Text(), child.Get("password").Text() == "true"}
		default:
			entries = append(entries, b.search(child)...)
		}
	}
	return entries
}

func first(v *document.Value, keys ...string) *document.Value {
	for _, key := range keys {
		if found := v.Get(key); found.Kind() > document.Null && (found.Kind() != document.String || found.Text() != "") {
			return found
		}
	}
	return nil
}

func programOf(v *document.Value) *document.Value { return first(v, "command", "cmd") }

func urlOf(v *document.Value) *document.Value { return first(v, "httpUrl", "url", "serverUrl", "uri") }

// launchOf returns the table that says how an entry is started.
func launchOf(v *document.Value) *document.Value {
	if v.Get("transport").Kind() == document.Table {
		return v.Get("transport")
	}
	return v
}

// isServer is also true of what is meant for one and lacks its command, so that it is not passed over in silence.
func isServer(entry *document.Value) bool {
	v := launchOf(entry)
	url := urlOf(v).Text()
	return programOf(v) != nil || v.Get("command") != nil || v.Get("args") != nil || strings.HasPrefix(url, "http") || url != "" && strings.ContainsAny(url[:1], "<${")
}

// surelyServer is isServer outside a list of servers, where a sample of a tool's call may have args or a URL too.
func surelyServer(entry *document.Value) bool {
	v := launchOf(entry)
	url := urlOf(v).Text()
	return programOf(v) != nil || isServer(v) && url != "" && (first(v, "headers", "httpUrl", "serverUrl") != nil || remoteWords().MatchString(v.Get("type").Text()+" "+url))
}

var remoteWords = lazy.Regexp(`(?i)^(http|sse|remote|streamable)|\b(mcp|sse)\b`)

func readServer(doc *document.Doc, entry *document.Value) (newentry.Server, error) {
	v := launchOf(entry)
	s := newentry.Server{Name: cmp.Or(entry.Key, entry.Get("name").Text()), Cwd: v.Get("cwd").Text()}
	for _, other := range entry.Children() {
		known := strings.Fields("name type transport transportType source command cmd args env envs environment cwd url httpUrl serverUrl uri headers http_headers")
		if !slices.Contains(known, other.Key) && says(other) {
			s.Other = append(s.Other, other)
		}
	}
	program := programOf(v)
	if program == nil && urlOf(v) == nil {
		return s, faultAt(doc.Line(entry), "the entry has no command")
	}
	if program == nil {
		if s.URL = urlOf(v).Text(); s.URL == "" {
			return s, faultAt(doc.Line(urlOf(v)), "the URL is not text")
		}
		kind := cmp.Or(v.Get("type").Text(), v.Get("transport").Text())
		s.SSE = kind == "sse" || kind == "" && strings.HasSuffix(strings.TrimSuffix(s.URL, "/"), "/sse")
		var err error
		s.Headers, err = pairs(doc, first(v, "headers", "http_headers"))
		return s, err
	}
	if urlOf(v) != nil {
		return s, faultAt(doc.Line(program), "the entry has both a command and a URL")
	}
	if program.Kind() == document.Table { // as older versions of Zed have it
		v, program = program, program.Get("path")
	}
	args := v.Get("args")
	if args.Kind() > document.Null && args.Kind() != document.Array {
		return s, faultAt(doc.Line(args), "args is not a list")
	}
	words := slices.Concat([]*document.Value{program}, args.Children())
	if program.Kind() == document.Array {
		words = slices.Concat(program.Children(), args.Children())
	}
	for _, word := range words {
		if kind := word.Kind(); kind != document.String && kind != document.Scalar {
			return s, faultAt(doc.Line(cmp.Or(word, entry)), "the command or one of its args is not text")
		}
		s.Command = append(s.Command, word.Text())
	}
	if len(s.Command) == 0 || strings.TrimSpace(s.Command[0]) == "" {
		return s, faultAt(doc.Line(program), "the command is empty")
	}
	s.Command[0] = strings.TrimSpace(s.Command[0])
	// "npx -y pkg" is a command line, and "/opt/my tools/server" a program.
	if start, _, spaced := strings.Cut(s.Command[0], " "); spaced && !strings.ContainsAny(start, `/\$<`) {
		line, closed := cmdline.Split(s.Command[0])
		if !closed {
			return s, faultAt(doc.Line(program), "the command has a quote that is not closed")
		}
		s.Command = append(line, s.Command[1:]...)
	}
	var err error
	s.Env, err = pairs(doc, first(v, "env", "environment", "envs"))
	return s, err
}

// says reports whether a key asks for anything that leaving it out does not.
func says(v *document.Value) bool {
	usual := map[string]string{"enabled": "true", "disabled": "false"}[v.Key]
	return len(v.Children()) > 0 || v.Text() != "" && v.Text() != usual
}

func pairs(doc *document.Doc, table *document.Value) (map[string]string, error) {
	if table != nil && table.Kind() != document.Table {
		return nil, faultAt(doc.Line(table), "%s does not map names to values", table.Key)
	}
	found := map[string]string{}
	for _, v := range table.Children() {
		if v.Kind() >= document.Array {
			return nil, faultAt(doc.Line(v), "the value of %q is not text", v.Key)
		}
		found[v.Key] = v.Text()
	}
	return found, nil
}
