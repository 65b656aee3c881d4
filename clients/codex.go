package clients

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
)

func codex() *Client {
	return &Client{
		ID:           "codex",
		Name:         "Codex",
		InTerminal:   true,
		syntax:       document.TOML,
		bom:          true,
		key:          "mcp_servers",
		misplaced:    [][]string{{"mcp", "servers"}, {"mcpServers"}},
		userFiles:    func(s System) []place { return below(codexHomes(s), "config.toml", "*.config.toml") },
		projectFiles: []string{".codex/config.toml"},
		projects:     codexProjects,
		beyond:       codexBeyond,
		pluginFolder: codexPlugins,
		overrider:    overrider{place: overrideInCodex, off: offInCodex, everywhere: true, sound: soundInCodex},
		form:         form{on: "enabled"},
		details:      codexDetails,
		layer:        layerCodex,
	}
}

func codexHomes(s System) []string {
	return s.withOverride("CODEX_HOME", filepath.Join(s.Home, ".codex"))
}

// codexSystemFile returns the path of a machine-wide file.
func codexSystemFile(s System, name string) string {
	if s.OS == "windows" {
		return filepath.Join(s.programData(), "OpenAI", "Codex", name)
	}
	return filepath.Join(s.Root, "/etc/codex", name)
}

func codexProjects(f *finder, user []*File) []string {
	var dirs []string
	for _, file := range user {
		for _, project := range file.root().Get("projects").Children() {
			if project.Get("trust_level").Text() != "trusted" {
				continue
			}
			dirs = append(dirs, f.expandTilde(strings.TrimPrefix(project.Key, `\\?\`)))
		}
	}
	return dirs
}

func codexDetails(v *document.Value, e *Entry) {
	for _, item := range v.Get("env_vars").Children() {
		if name := cmp.Or(item.Text(), item.Get("name").Text()); name != "" {
			e.Passed = append(e.Passed, name)
		}
	}
	e.ToolTimeout = timeout(v.Get("tool_timeout_sec"), time.Second)
	program := strings.ToLower(v.Get("command").Text())
	if e.Name == "node_repl" && strings.Contains(program, "node_repl") ||
		e.Name == "computer-use" && strings.Contains(program, "computeruse") {
		e.Fixed = "the Codex desktop app maintains this entry"
	}
}

func codexBeyond(f *finder, c *Client, _ []*File) []*File {
	files := f.managed(c, codexSystemFile(f.System, "config.toml"), codexSystemFile(f.System, "managed_config.toml"))
	return append(files, f.overriddenPlugins(c, below(codexHomes(f.System), "config.toml"))...)
}

func codexPlugins(s System, config string) pluginFolder {
	return pluginFolder{dir: filepath.Dir(config), machine: codexSystemFile(s, ""), find: plugins.Codex, scope: Plugin, config: config}
}
