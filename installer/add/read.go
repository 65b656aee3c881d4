package add

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer/add/paste"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// read returns the servers that the request means, each with its name.
func (r Request) read() (block paste.Block, err error) {
	switch {
	case len(r.Command) == 1 && r.Text == nil && (strings.HasPrefix(r.Command[0], "https://") || strings.HasPrefix(r.Command[0], "http://")):
		block.Servers = []newentry.Server{{URL: r.Command[0], SSE: strings.HasSuffix(r.Command[0], "/sse")}}
	case len(r.Command) > 0 && r.Text == nil:
		block.Servers = []newentry.Server{{Command: slices.Clone(r.Command)}}
	case len(r.Command) > 0:
		return block, errors.New("both a command and a pasted block are given")
	default:
		if block, err = r.choose(); err != nil {
			return block, err
		}
	}
	var names []string
	for i := range block.Servers {
		s := &block.Servers[i]
		if s.Name = cmp.Or(r.Name, s.Name, nameAfter(s.Command)); s.Name == "" {
			return block, hint.With(errors.New("the server has no name"), "give it one")
		}
		// Codex refuses to start a server with any other name.
		if safe := strings.Trim(notInName().ReplaceAllString(s.Name, "-"), "-"); safe != s.Name && slices.Contains(r.Clients, "codex") {
			safe = cmp.Or(safe, "server")
			block.Notes = append(block.Notes, fmt.Sprintf("%q is called %s, since Codex takes no name with such characters.", s.Name, safe))
			s.Name = safe
		}
		if slices.Contains(names, s.Name) {
			return block, hint.With(fmt.Errorf("two of the servers are called %q", s.Name), "paste only one of them")
		}
		names = append(names, s.Name)
	}
	return block, nil
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_:@/.-]+`)

// choose returns the one block of the text that is meant.
func (r Request) choose() (paste.Block, error) {
	source := cmp.Or(r.Source, "the pasted text")
	blocks, err := paste.Read(r.Text, r.Line)
	if err != nil {
		return paste.Block{}, fmt.Errorf("%s:%w", source, err)
	}
	var (
		named []paste.Block
		names []string
	)
	for _, b := range blocks {
		for _, s := range b.Servers {
			if names = append(names, strconv.Quote(s.Name)); r.Name != "" && s.Name == r.Name {
				b.Servers = []newentry.Server{s}
				named = append(named, b)
			}
		}
	}
	if len(named) > 0 {
		blocks = named
	}
	switch {
	case len(blocks) > 1:
		var lines []string
		for _, b := range blocks {
			lines = append(lines, fmt.Sprintf("\n  line %d: %s", b.Line, describe(b.Servers[0])))
		}
		return paste.Block{}, hint.With(fmt.Errorf("%s has %d blocks that differ:%s", source, len(blocks), strings.Join(lines, "")),
			"paste only the one that you want (--line %d chooses the first)", blocks[0].Line)
	case r.Name != "" && len(blocks[0].Servers) > 1:
		return paste.Block{}, hint.With(fmt.Errorf("%s has several servers, and none is called %q", source, r.Name),
			"name one of %s, or none to add them all", strings.Join(names, ", "))
	}
	return blocks[0], nil
}

// describe tells a server from others without its values, which may be secret.
func describe(s newentry.Server) string {
	how := "a URL"
	if len(s.Command) > 0 {
		how = launch.ProgramName(s.Command[0])
	}
	return cmp.Or(s.Name, nameAfter(s.Command), "a server") + ", by " + how
}

var aboutMCP = lazy.Regexp(`(^|[-_])(mcp|server)\b`)

// nameAfter makes up a name from a command's package, or returns "".
func nameAfter(command []string) string {
	parsed, err := launch.Parse(command, "linux")
	if err != nil || len(parsed.Packages) == 0 {
		return ""
	}
	name := launch.PackageName(parsed.Packages[0])
	if parsed.Kind == launch.PyPI {
		name = launch.DistributionName(parsed.Packages[0])
	}
	if strings.Contains(name, ":") { // a URL, which may hold a login
		return ""
	}
	scope, base := path.Split(name)
	short := strings.Trim(aboutMCP().ReplaceAllString(base, ""), "-_")
	return notInName().ReplaceAllString(cmp.Or(short, strings.Trim(scope, "@/"), base), "-")
}
