package clients

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/lazy"
)

// Both clients list their files in the order in which they merge them.
func opencode() *Client {
	return &Client{
		ID: "opencode", Name: "opencode", InTerminal: true,
		userFiles: at("<xdg>/opencode/config.json", "<xdg>/opencode/opencode.json", "<xdg>/opencode/opencode.jsonc", "$OPENCODE_CONFIG",
			"~/.opencode/opencode.json", "~/.opencode/opencode.jsonc", "$OPENCODE_CONFIG_DIR/opencode.json", "$OPENCODE_CONFIG_DIR/opencode.jsonc"),
		projectFiles: []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
		tables:       opencodeTables,
		beyond:       machineWide("/etc/opencode", "opencode", "opencode.json", "opencode.jsonc"),
		layer:        layerOpencode,
		overrider:    overriderIn(".opencode/opencode.json", kilo()),
		expand:       expandOpencode,
	}
}

// kilo began as a fork of Roo Code, and is now one of opencode. It has the files of both.
func kilo() *Client {
	return &Client{
		ID: "kilo", Name: "Kilo",
		userFiles: at("<xdg>/kilo/config.json", "<xdg>/kilo/kilo.json", "<xdg>/kilo/kilo.jsonc", "<xdg>/kilo/opencode.json", "<xdg>/kilo/opencode.jsonc",
			"~/.kilo/kilo.jsonc", "~/.kilo/kilo.json",
			"<editors>/globalStorage/kilocode.kilo-code/settings/mcp_settings.json", "~/.kilocode/cli/global/settings/mcp_settings.json"),
		projectFiles: []string{"kilo.json", "kilo.jsonc", ".kilocode/kilo.jsonc", ".kilocode/kilo.json", ".kilo/kilo.jsonc", ".kilo/kilo.json", ".kilocode/mcp.json"},
		projects:     openedIn(editors()...),
		form:         rooForm(),
		tables: func(f *File) []table {
			if strings.HasPrefix(filepath.Base(f.Path), "mcp") {
				return []table{{keys: []string{"mcpServers"}}}
			}
			return opencodeTables(f)
		},
		layer:     layerOpencode,
		overrider: overriderIn(".kilo/kilo.json", nil),
		expand: func(s System, project, value string, word bool) string {
			return expandRoo(s, project, expandOpencode(s, project, value, word), word)
		},
	}
}

// opencodeTables are "mcp", and the newer "mcp.servers" unless that is a server's name.
func opencodeTables(f *File) []table {
	shape := &form{oneList: true, env: "environment", on: "enabled", off: "disabled", timeout: time.Millisecond}
	tables := []table{{keys: []string{"mcp"}, form: shape}}
	isServer := func(v *document.Value) bool { return v.Get("type").Text()+v.Get("enabled").Text() != "" }
	if servers := f.root().Get("mcp", "servers"); servers != nil && !isServer(servers) {
		tables = append(tables, table{keys: []string{"mcp", "servers"}, form: shape})
	}
	return tables
}

// layerOpencode merges variables and switches key by key, the user's files beneath each project's. A command is one
// value, so an entry that has none starts nothing of its own.
func layerOpencode(_ *finder, files []*File) {
	type key struct{ project, name string }
	beneath := map[key]*Entry{}
	for _, file := range files {
		for _, e := range file.Entries {
			if !e.oneList || e.Mark() != "" {
				continue
			}
			own, base := key{file.Project, e.Name}, beneath[key{file.Project, e.Name}]
			switches := e.value.Get("enabled") != nil || e.value.Get("disabled") != nil
			if e.idle() {
				if base != nil && switches {
					base.Disabled = e.Disabled
				}
				continue
			}
			if base == nil {
				base = beneath[key{"", e.Name}]
			}
			if beneath[own] = e; base != nil {
				env := maps.Clone(base.Env)
				maps.Copy(env, e.Env)
				e.Env, e.Disabled = env, e.Disabled || base.Disabled && !switches
			}
		}
		file.Entries = slices.DeleteFunc(file.Entries, (*Entry).idle)
	}
}

// overriderIn puts overrides in the one file of the user's that both clients merge over every project's. fork reads the same
// project files, and not that one.
func overriderIn(name string, fork *Client) overrider {
	place := func(f *finder, files []*File, file *File) func(*Entry) *Override {
		return func(e *Entry) *Override {
			o := &Override{Path: filepath.Join(f.Home, name), Table: []string{"mcp"}, Name: e.Name}
			if fork != nil && len(f.existing(fork.userFiles(f.System)...)) > 0 {
				o.Gap = "you also use " + fork.Name + ", which starts it from the same file with no override"
			}
			switch o.withholdIfMerged(files, file, e); {
			case len(e.Command) == 0:
			case !slices.Equal(e.keys, []string{"mcp", e.Name}) || e.value.Get("type") == nil:
				o.Withheld = `only an entry of type "local", directly under "mcp", can be overridden`
			case slices.ContainsFunc(allTexts(e.value), func(text string) bool { return strings.Contains(text, "{file:") }):
				o.Withheld = "a {file:} that is not found would keep your own config from loading"
			}
			return o
		}
	}
	return overrider{place: place, everywhere: true, sound: soundInOpencode}
}

func soundInOpencode(v *document.Value) bool {
	switch v.Key {
	case "enabled":
		return v.Kind() == document.Scalar && (v.Text() == "true" || v.Text() == "false")
	case "timeout":
		milliseconds, err := strconv.ParseUint(v.Text(), 10, 31)
		return v.Kind() == document.Scalar && err == nil && milliseconds > 0
	}
	return v.Key == "type" && v.Text() == "local"
}

var opencodeVariable = lazy.Regexp(`\$?\{(env|file):[^{}]+\}`)

// expandOpencode knows {env:NAME} and {file:PATH}. It writes them with a $ where only the launch will tell.
func expandOpencode(s System, _, value string, _ bool) string {
	return opencodeVariable().ReplaceAllStringFunc(value, func(whole string) string {
		return replaceVariables("$"+strings.TrimPrefix(whole, "$"), s.prefixedVariable, s.fileVariable)
	})
}
