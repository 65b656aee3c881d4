package clients

import (
	"cmp"
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/peek"
)

// vscodeBuilds name the folders in which each build keeps its settings.
func vscodeBuilds() []string { return []string{"Code", "Code - Insiders", "VSCodium"} }

// editors are those that extensions of VS Code are installed in.
func editors() []string { return append(vscodeBuilds(), "Cursor", "Windsurf") }

const workspaceExt = ".code-workspace"

func vscode() *Client {
	return &Client{
		ID:     "vscode",
		Name:   "VS Code",
		syntax: document.JSON,
		bom:    true,
		tables: vscodeTables,
		userFiles: func(s System) []place {
			var places []place
			for _, pattern := range []string{"mcp.json", "profiles/*/mcp.json", "settings.json", "profiles/*/settings.json"} {
				places = append(places, s.inEditors(vscodeBuilds(), pattern)...)
			}
			return append(places, below(s.withOverride("COPILOT_HOME", filepath.Join(s.Home, ".copilot")), "mcp-config.json")...)
		},
		projectFiles: []string{".vscode/mcp.json", ".mcp.json", ".vscode/settings.json", "*" + workspaceExt},
		projects:     openedIn(vscodeBuilds()...),
		form:         form{envFile: true},
		finish: func(f *finder, file *File) {
			if placeWorkspace(f, file); filepath.Base(file.Path) == "mcp-config.json" {
				switchedOffInCopilot(f, file)
			}
		},
		beyond: func(f *finder, c *Client, _ []*File) []*File {
			return append(vscodeExtensions(f, c), vscodePlugins(f, c)...)
		},
		details: func(v *document.Value, e *Entry) {
			if v.Get("sandboxEnabled").Text() == "true" {
				e.Fixed = "sandboxEnabled puts it in VS Code's own sandbox, inside which ours cannot start"
			}
		},
		expand: expandVSCode,
	}
}

func vscodeTables(f *File) []table {
	switch name := filepath.Base(f.Path); {
	case name == ".mcp.json", name == "mcp-config.json":
		return []table{{keys: []string{"mcpServers"}}}
	case name == "settings.json":
		return []table{{keys: []string{"mcp", "servers"}, rare: true}, {keys: []string{"mcp.servers"}}}
	case filepath.Ext(name) == workspaceExt:
		return []table{{keys: []string{"settings", "mcp", "servers"}, rare: true}, {keys: []string{"settings", "mcp.servers"}}}
	}
	return []table{{keys: []string{"servers"}}}
}

// placeWorkspace takes a workspace's first folder for its project, since the file itself may lie in a folder such as
// ~/Documents. A folder outside the file's own does not count: a stranger may have named it.
func placeWorkspace(f *finder, file *File) {
	if file.Scope != Project || filepath.Ext(file.Path) != workspaceExt {
		return
	}
	if roots := f.roots(file.Path); len(roots) > 0 && !f.holdsHome(roots[0]) && where.Within(peek.Resolved(roots[0]), peek.Resolved(file.Project)) {
		file.Project = filepath.Clean(roots[0])
	}
}

func expandVSCode(s System, project, value string, word bool) string {
	value = replaceVariables(value, s.editorVariable(project), s.prefixedVariable, s.shellVariable)
	if word {
		return s.expandTilde(value)
	}
	return value
}

// inEditors returns a pattern below the user folder of each editor, and of the server that a remote window installs.
func (s System) inEditors(editors []string, pattern string) []place {
	var places []place
	for _, dir := range s.appData() {
		for _, editor := range editors {
			places = append(places, place{dir, editor + "/User/" + pattern})
		}
	}
	if s.OS == "linux" {
		places = append(places, place{s.Home, ".vscode-server/data/User/" + pattern})
	}
	return places
}

func copilotPlugins(f *finder, c *Client, _ []*File) (files []*File) {
	for _, dir := range f.withOverride("COPILOT_HOME", filepath.Join(f.Home, ".copilot")) {
		files = append(files, f.plugins(c, pluginFolder{dir: dir, find: plugins.Copilot, scope: Plugin}, "")...)
	}
	return files
}

func vscodePlugins(f *finder, c *Client) []*File {
	files := copilotPlugins(f, c, nil)
	for _, settings := range f.existing(slices.Concat(f.inEditors(vscodeBuilds(), "settings.json"), f.inEditors(vscodeBuilds(), "profiles/*/settings.json"))...) {
		files = append(files, f.plugins(c, pluginFolder{dir: filepath.Dir(settings), find: plugins.VSCode, scope: Plugin}, "")...)
	}
	for _, dir := range f.vscodeHomes() {
		files = append(files, f.plugins(c, pluginFolder{dir: dir, find: plugins.VSCodeInstalled, scope: Plugin}, "")...)
	}
	return files
}

// vscodeHomes returns the folders in which each build keeps what it installs.
func (s System) vscodeHomes() (dirs []string) {
	for _, build := range []string{".vscode", ".vscode-insiders", ".vscode-oss", ".vscode-server"} {
		dirs = append(dirs, filepath.Join(s.Home, build))
	}
	return dirs
}

// vscodeExtensions lists the extensions that declare servers. What they start is known only once they run. They
// are given under their common folder, so that an exemption outlasts an update.
func vscodeExtensions(f *finder, c *Client) []*File {
	var files []*File
	for _, home := range f.vscodeHomes() {
		dir := filepath.Join(home, "extensions")
		file := &File{Source: Source{Client: c, Path: dir, Scope: Extension}}
		obsolete := f.consult(filepath.Join(dir, ".obsolete"), document.JSON)
		for _, folder := range (place{dir, "*"}).paths(f.listed) {
			if obsolete.Get(filepath.Base(folder)) != nil {
				continue
			}
			manifest := glance(filepath.Join(folder, "package.json"), document.JSON)
			id := manifest.Get("publisher").Text() + "." + manifest.Get("name").Text()
			for _, provider := range manifest.Get("contributes", "mcpServerDefinitionProviders").Children() {
				name := cmp.Or(provider.Get("id").Text(), id)
				if !slices.ContainsFunc(file.Entries, func(e *Entry) bool { return e.Name == name }) {
					file.Entries = append(file.Entries, &Entry{Name: name, Command: []string{id}})
				}
			}
		}
		if len(file.Entries) > 0 {
			file.markFixed("it is supplied by an extension, which VS Code runs itself")
			files = append(files, file)
		}
	}
	return files
}

// openedIn gives a client the projects that some editors of the VS Code family have opened.
func openedIn(editors ...string) func(*finder, []*File) []string {
	return func(f *finder, _ []*File) (dirs []string) {
		for _, editor := range editors {
			if _, read := f.opened[editor]; !read {
				f.opened[editor] = f.workspaces(editor)
			}
			dirs = append(dirs, f.opened[editor]...)
		}
		return dirs
	}
}

// workspaces returns the local folders that one editor has opened, and those that its workspace files lie in.
func (f *finder) workspaces(editor string) []string {
	var dirs []string
	for _, path := range f.existing(below(f.appData(), editor+"/User/workspaceStorage/*/workspace.json")...) {
		record := f.consult(path, document.JSON)
		if folder, ok := where.LocalPath(record.Get("folder").Text()); ok {
			dirs = append(dirs, folder)
		}
		if workspace, ok := where.LocalPath(record.Get("workspace").Text()); ok {
			if dirs = append(dirs, f.roots(workspace)...); filepath.Ext(workspace) == workspaceExt {
				dirs = append(dirs, filepath.Dir(workspace))
			}
		}
	}
	return dirs
}

// roots returns the folders of a multi-root workspace file.
func (f *finder) roots(workspace string) []string {
	var dirs []string
	for _, root := range f.consult(workspace, document.JSON).Get("folders").Children() {
		if dir, ok := where.LocalPath(root.Get("uri").Text()); ok {
			dirs = append(dirs, dir)
		} else if dir := root.Get("path").Text(); filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		} else if dir != "" {
			dirs = append(dirs, filepath.Join(filepath.Dir(workspace), dir))
		}
	}
	return dirs
}
