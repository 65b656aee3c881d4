package clients

import (
	"maps"
	"path/filepath"
	"slices"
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
		layer: layerOpencode,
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
			if !e.oneList {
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

var opencodeVariable = lazy.Regexp(`\$?\{(env|file):[^{}]+\}`)

// expandOpencode knows {env:NAME} and {file:PATH}. It writes them with a $ where only the launch will tell.
func expandOpencode(s System, _, value string, _ bool) string {
	return opencodeVariable().ReplaceAllStringFunc(value, func(whole string) string {
		return replaceVariables("$"+strings.TrimPrefix(whole, "$"), s.prefixedVariable, s.fileVariable)
	})
}
