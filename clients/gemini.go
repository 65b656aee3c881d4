package clients

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/clients/cmdline"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
	"mcp-sandbox/internal/lazy"
)

func gemini() *Client {
	return &Client{
		ID:           "gemini",
		Name:         "Gemini CLI",
		InTerminal:   true,
		syntax:       document.JSON,
		userFiles:    func(s System) []place { return inGeminiFolders(s, "settings.json") },
		projectFiles: []string{".gemini/settings.json"},
		projects:     geminiProjects,
		beyond:       geminiBeyond,
		pluginFolder: geminiExtensions,
		overrider:    overrider{place: overrideInGemini, off: offInGemini, everywhere: true, topOnly: true},
		form:         form{timeout: time.Millisecond},
		finish:       finishGemini,
		expand:       expandGemini,
	}
}

func inGeminiFolders(s System, pattern string) []place {
	return below(s.withOverride("GEMINI_CLI_HOME", s.Home), ".gemini/"+pattern)
}

// geminiState returns what each of the user's Gemini folders has in the file of that name.
func (f *finder) geminiState(name string) []*document.Value {
	var roots []*document.Value
	for _, p := range inGeminiFolders(f.System, name) {
		roots = append(roots, f.consult(p.paths(f.listed)[0], document.JSON))
	}
	return roots
}

func geminiProjects(f *finder, _ []*File) []string {
	var dirs []string
	for _, root := range f.geminiState("projects.json") {
		for _, project := range root.Get("projects").Children() {
			dirs = append(dirs, project.Key)
		}
	}
	return dirs
}

func finishGemini(f *finder, file *File) {
	for _, switches := range f.geminiState("mcp-server-enablement.json") {
		for _, e := range file.Entries {
			e.Disabled = e.Disabled || switches.Get(strings.ToLower(strings.TrimSpace(e.Name)), "enabled").Text() == "false"
		}
	}
	addServerCommand(file)
}

// addServerCommand lists the server that Gemini CLI and its forks take from a setting.
func addServerCommand(file *File) {
	if line := file.root().Get("mcp", "serverCommand"); line.Text() != "" {
		words, _ := cmdline.Split(line.Text())
		file.Entries = append(file.Entries, &Entry{
			Name: "mcp.serverCommand", Command: words, Fixed: file.at(line, "it is a setting, not an entry; move it to mcpServers"),
		})
	}
}

func geminiSystemSettings(s System) string {
	machine := filepath.Join(s.Root, "/etc/gemini-cli")
	switch s.OS {
	case "darwin":
		machine = filepath.Join(s.Root, "/Library/Application Support/GeminiCli")
	case "windows":
		machine = filepath.Join(s.programData(), "gemini-cli")
	}
	return cmp.Or(s.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(machine, "settings.json"))
}

func geminiBeyond(f *finder, c *Client, _ []*File) []*File {
	settings := geminiSystemSettings(f.System)
	files := f.managed(c, filepath.Join(filepath.Dir(settings), "system-defaults.json"), settings)
	return append(files, f.overriddenPlugins(c, inGeminiFolders(f.System, "settings.json"))...)
}

// outrankedInGemini says which file replaces the override of an extension's server, if any. Any entry of the name does, even one
// with no command.
func (f *finder) outrankedInGemini(files []*File, name string) string {
	for _, file := range files {
		if namesake := file.root().Get("mcpServers", name); namesake != nil && (file.Scope == Project || file.Path == geminiSystemSettings(f.System)) {
			return file.at(namesake, "this entry takes its override's place, so Gemini CLI can start the extension's own command; rename or remove it")
		}
	}
	return ""
}

func geminiExtensions(s System, config string) pluginFolder {
	return pluginFolder{dir: filepath.Dir(config), machine: filepath.Dir(geminiSystemSettings(s)), find: plugins.Gemini, scope: Extension, config: config}
}

var bareVariable = lazy.Regexp(`\$\w+`)

// expandGemini writes $NAME as ${NAME} where only the launch will tell, which is how policies know a variable.
func expandGemini(s System, _, value string, _ bool) string {
	braced := bareVariable().ReplaceAllStringFunc(value, func(whole string) string {
		if s.Getenv != nil && s.Getenv(whole[1:]) == "" {
			return whole
		}
		return "${" + whole[1:] + "}"
	})
	return replaceVariables(braced, s.shellVariable)
}
