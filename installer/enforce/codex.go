package enforce

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
)

const (
	codexKey = "mcp_servers"
	// Our part of the requirements lies between these lines.
	codexBegin = "# From here to the closing line, this is written by mcp-sandbox enforce.\n"
	codexEnd   = "# End of mcp-sandbox enforce.\n"
)

func codex() method {
	return method{
		id:      "codex",
		machine: &machineFile{name: "requirements.toml", key: codexKey, content: codexRequirements, admits: codexAdmits, gain: "have Codex refuse other servers"},
		read:    readCodex,
	}
}

// codexRequirements returns the machine's requirements with our part written anew, or taken out. Codex looks a rule up by the
// server's exact name, so each new name needs a new file. Nothing else that sandbox-all changes is in a rule.
func codexRequirements(j *job, now []byte, on bool) ([]byte, error) {
	before, rest, begun := bytes.Cut(now, []byte(codexBegin))
	_, after, ended := bytes.Cut(rest, []byte(codexEnd))
	if begun != ended || !begun && j.installed() {
		return nil, errors.New("the comments that enclose our part of it were changed")
	}
	others := slices.Concat(before, after)
	if !on && len(bytes.TrimSpace(others)) == 0 {
		return nil, nil
	} else if !on {
		return others, nil
	}
	if len(others) > 0 && !bytes.HasSuffix(others, []byte("\n")) {
		others = append(others, '\n')
	}
	none := "command = " + quote(allowlist.Marker)
	// Plugins' servers are left alone until some plugin has a rule.
	rules := map[string]string{
		codexTable(Server{Name: allowlist.Marker}):                           none,
		codexTable(Server{Name: allowlist.Marker, Plugin: allowlist.Marker}): none,
	}
	for _, s := range j.wanted(func(Server) bool { return true }) {
		if rules[codexTable(s)] == "" || s.Bridged { // a name has one rule
			rules[codexTable(s)] = codexRule(s)
		}
	}
	out := append(others, codexBegin...)
	for _, table := range slices.Sorted(maps.Keys(rules)) {
		out = fmt.Appendf(out, "[%s.identity]\n%s\n", table, rules[table])
	}
	out = append(out, codexEnd...)
	if _, err := document.Parse(out, document.TOML); err != nil {
		return nil, fmt.Errorf("our rules do not fit with its own: line %w", err)
	}
	return out, nil
}

func codexTable(s Server) string {
	if s.Plugin != "" {
		return "plugins." + quote(s.Plugin) + "." + codexKey + "." + quote(s.Name)
	}
	return codexKey + "." + quote(s.Name)
}

// codexRule leaves out addresses and secrets, since every user can read the file.
func codexRule(s Server) string {
	const anything = `{ match = "prefix", value = "" }`
	switch {
	case s.remote():
		return "url = " + anything
	case s.Bridged, s.Plugin != "": // a plugin's args change with each version
		return "command = " + quote(s.Command[0])
	}
	var args []string
	for i, word := range s.Command[1:] {
		if args = append(args, anything); !s.secretAt(i + 1) {
			args[i] = `{ match = "exact", value = ` + quote(word) + " }"
		}
	}
	return "command = { executable = " + quote(s.Command[0]) + ", args = [" + strings.Join(args, ", ") + "] }"
}

// quote returns text as a string of TOML.
func quote(text string) string {
	doc, _ := document.Parse(nil, document.TOML)
	return strings.TrimPrefix(doc.Show(document.Field{Key: "k", Kind: document.String, Text: text}), "k = ")
}

// codexList returns what a requirements file allows.
func codexList(root *document.Value) list {
	servers := root.Get(codexKey)
	pluginsListed := slices.ContainsFunc(root.Get("plugins").Children(), func(p *document.Value) bool { return p.Get(codexKey) != nil })
	return list{open: servers == nil, admits: func(s Server) bool {
		identity := servers.Get(s.Name, "identity")
		if s.Plugin != "" {
			if identity = root.Get("plugins", s.Plugin, codexKey, s.Name, "identity"); !pluginsListed {
				return len(servers.Children()) > 0
			}
		}
		command := identity.Get("command")
		switch {
		case s.remote():
			return codexMatches(identity.Get("url"), s.URL)
		case command.Kind() == document.Table:
			return codexMatches(command.Get("executable"), s.Command[0]) && slices.EqualFunc(command.Get("args").Children(), s.Command[1:], codexMatches)
		}
		return codexMatches(command, s.Command[0])
	}}
}

func codexAdmits(content []byte, s Server) bool {
	doc, err := document.Parse(content, document.TOML)
	return err == nil && codexList(doc.Root).starts(s)
}

func codexMatches(matcher *document.Value, text string) bool {
	switch matcher.Get("match").Text() {
	case "exact":
		return matcher.Get("value").Text() == text
	case "prefix":
		return strings.HasPrefix(text, matcher.Get("value").Text())
	case "regex":
		matched, _ := regexp.MatchString(`\A(?:`+matcher.Get("expression").Text()+`)\z`, text)
		return matched
	}
	return matcher.Kind() == document.String && matcher.Text() == text
}

func readCodex(j *job) view {
	v := view{
		administered: true,
		stops:        []string{"a server whose name and program are not on the list, also a project's, a plugin's or a new remote one"},
		holes:        []string{anyEnv, "other args under a listed name, if it starts mcp-sandbox or is a plugin's", "another address under a listed remote server's name"},
	}
	root := v.consult(j, j.machinePath())
	if v.lists = []list{codexList(root)}; root.Get(codexKey) != nil {
		v.files = []string{j.machinePath()}
	}
	listsServers := func(table *document.Value) bool { return table.Get(codexKey) != nil }
	if !allowlist.Kept(root.Get(codexKey)) && (listsServers(root) || slices.ContainsFunc(root.Get("plugins").Children(), listsServers)) {
		v.foreign = j.machinePath()
	}
	return v
}
