package clients

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
)

// usual returns the clients that keep a command, args and env under "mcpServers", in JSON.
func usual() []*Client {
	return []*Client{{
		ID: "windsurf", Name: "Windsurf",
		userFiles: at("~/.codeium/windsurf/mcp_config.json", "<config>/devin/mcp_config.json"),
		form:      form{off: "disabled"},
		expand:    fills(System.prefixedVariable, System.fileVariable),
	}, {
		ID: "cline", Name: "Cline", strict: true,
		userFiles: at("<editors>/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
			"$CLINE_DIR/data/settings/cline_mcp_settings.json", "~/.cline/data/settings/cline_mcp_settings.json", "$CLINE_MCP_SETTINGS_PATH"),
		form:   form{off: "disabled", timeout: time.Second},
		nested: inTransport,
		expand: fills(System.prefixedVariable),
		lock:   func(*File) Lock { return MarkedFolder },
	}, {
		ID: "copilot", Name: "Copilot CLI", InTerminal: true,
		userFiles:    at("$COPILOT_HOME/mcp-config.json", "~/.copilot/mcp-config.json"),
		projectFiles: []string{".mcp.json", ".github/mcp.json"},
		form:         form{timeout: time.Millisecond},
		beyond:       copilotPlugins,
		finish:       switchedOffInCopilot,
		expand:       expandGemini,
	}, {
		ID: "qwen", Name: "Qwen Code", InTerminal: true,
		userFiles:    qwenSettings,
		projectFiles: []string{".qwen/settings.json"},
		form:         form{timeout: time.Millisecond},
		finish:       finishQwen,
		beyond:       qwenBeyond,
		pluginFolder: qwenExtensions,
		expand:       expandGemini,
	}, {
		ID: "kiro", Name: "Kiro",
		userFiles:    at("~/.kiro/settings/mcp.json", "~/.kiro/agents/*.json"),
		projectFiles: []string{".kiro/settings/mcp.json", ".kiro/agents/*.json"},
		projects:     openedIn("Kiro"),
		tables: func(*File) []table {
			return []table{{keys: []string{"mcpServers"}}, {keys: []string{"powers", "mcpServers"}}}
		},
		form:   form{off: "disabled"},
		expand: fills(System.shellVariable, System.prefixedVariable),
	}, {
		ID: "amazon-q", Name: "Amazon Q",
		userFiles:    at("~/.aws/amazonq/mcp.json", "~/.aws/amazonq/default.json", "~/.aws/amazonq/agents/*.json", "~/.aws/amazonq/cli-agents/*.json"),
		projectFiles: []string{".amazonq/mcp.json", ".amazonq/default.json", ".amazonq/agents/*.json", ".amazonq/cli-agents/*.json"},
		projects:     openedIn(vscodeBuilds()...),
		form:         form{off: "disabled", timeout: time.Millisecond, noCwd: true},
		expand:       onlyInEnv(fills(System.prefixedVariable)),
	}, {
		ID: "antigravity", Name: "Antigravity",
		userFiles:    at("~/.gemini/config/mcp_config.json", "~/.gemini/antigravity/mcp_config.json", "~/.gemini/antigravity-cli/mcp_config.json"),
		projectFiles: []string{".agents/mcp_config.json"},
		projects:     openedIn("Antigravity"),
		form:         form{off: "disabled"},
	}, {
		ID: "lm-studio", Name: "LM Studio", NoProject: true,
		userFiles: at("~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json"),
	}, {
		ID: "junie", Name: "Junie",
		userFiles:    at("~/.junie/mcp/mcp.json"),
		projectFiles: []string{".junie/mcp/mcp.json"},
	}, {
		ID: "roo", Name: "Roo Code", strict: true,
		userFiles:    at("<editors>/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
		projectFiles: []string{".roo/mcp.json"},
		projects:     openedIn(editors()...),
		form:         rooForm(),
		expand:       expandRoo,
	}, {
		ID: "devin", Name: "Devin",
		userFiles:    at("<config>/devin/mcp_config.json", "<config>/devin/config.json"),
		projectFiles: []string{".devin/mcp_config.json", ".devin/mcp_config.local.json", ".devin/config.json", ".devin/config.local.json"},
		projects:     openedIn("Devin", "Windsurf"),
		overrider:    overrider{place: overrideInDevin, personal: devinPersonal},
		form:         form{off: "disabled"},
		expand:       fills(System.prefixedVariable, System.fileVariable),
	}}
}

func rooForm() form { return form{off: "disabled", timeout: time.Second} }

func expandRoo(s System, project, value string, _ bool) string {
	if project != "" {
		value = strings.ReplaceAll(value, "${workspaceFolder}", project)
	}
	return replaceVariables(value, s.prefixedVariable)
}

// inTransport finds the launch of an entry that has it in a table called transport.
func inTransport(entry *document.Value) (key, program string) {
	if entry.Get("transport").Kind() == document.Table {
		return "transport", "command"
	}
	return "", ""
}

func switchedOffInCopilot(f *finder, file *File) {
	file.switchOff(f.consult(filepath.Join(filepath.Dir(file.Path), "settings.json"), document.JSON).Get("disabledMcpServers"))
}

func finishQwen(_ *finder, file *File) {
	file.switchOff(file.root().Get("mcp", "excluded"))
	addServerCommand(file)
}

func qwenBeyond(f *finder, c *Client, _ []*File) []*File {
	return append(machineWide("/etc/qwen-code", "QwenCode", "system-defaults.json", "settings.json")(f, c, nil), f.overriddenPlugins(c, qwenSettings(f.System))...)
}

func qwenSettings(s System) []place {
	return at("$QWEN_HOME/settings.json", "~/.qwen/settings.json")(s)
}

func qwenExtensions(_ System, config string) pluginFolder {
	return pluginFolder{dir: filepath.Dir(config), find: plugins.Qwen, scope: Extension, config: config}
}

// listOnly reads the servers of plugins or extensions that we have no way to sandbox.
func (f *finder) listOnly(c *Client, scope Scope, places []place) (files []*File) {
	for _, path := range f.existing(places...) {
		if !f.first(path) {
			continue
		}
		if file := f.read(Source{Client: c, Path: path, Scope: scope}); len(file.Entries) > 0 || file.Err != nil {
			file.markFixed(c.Name + " manages the files of its " + string(scope) + "; switch that off, and add the server as an entry")
			files = append(files, file)
		}
	}
	return files
}

// switchOff disables the entries that a list names.
func (f *File) switchOff(names *document.Value) {
	for _, e := range f.Entries {
		e.Disabled = e.Disabled || slices.Contains(texts(names), e.Name)
	}
}

// machineWide reads an administrator's files. Their folder is etc on Linux, has its last name on Windows, and has the
// name mac on macOS.
func machineWide(etc, mac string, names ...string) func(*finder, *Client, []*File) []*File {
	return func(f *finder, c *Client, _ []*File) (files []*File) {
		dir := filepath.Join(f.Root, etc)
		switch f.OS {
		case "darwin":
			dir = filepath.Join(f.Root, "/Library/Application Support", mac)
		case "windows":
			dir = filepath.Join(f.programData(), filepath.Base(etc))
		}
		for _, name := range names {
			files = append(files, f.managed(c, filepath.Join(dir, name))...)
		}
		return files
	}
}
