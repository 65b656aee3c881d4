package clients

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
)

const claudeState = ".claude.json"

func claudeCode() *Client {
	return &Client{
		ID:         "claude-code",
		Name:       "Claude Code",
		InTerminal: true,
		syntax:     document.JSON,
		strict:     true,
		tables:     claudeTables,
		userFiles: func(s System) []place {
			return append(below(s.withOverride("CLAUDE_CONFIG_DIR", s.Home), claudeState), place{s.Home, ".mcp.json"})
		},
		projectFiles: []string{".mcp.json"},
		projects:     claudeProjects,
		beyond:       claudeBeyond,
		pluginFolder: claudePlugins,
		overrider:    overrider{place: overrideInClaudeCode, hides: (*Override).shadows},
		form:         form{timeout: time.Millisecond, noCwd: true},
		finish:       placeLocalEntries,
		expand:       fills(System.shellVariable),
		lock: func(f *File) Lock {
			if filepath.Base(f.Path) == claudeState {
				return EmptyFolder
			}
			return NoLock
		},
		resembles: func(root *document.Value) bool { return root.Get("projects") != nil },
	}
}

func claudeTables(f *File) []table {
	tables := []table{{keys: []string{"mcpServers"}}}
	// Only the user's file has a list for each project. A repository's must not claim a folder by naming it.
	if f.Scope != Project {
		for _, project := range f.root().Get("projects").Children() {
			tables = append(tables, table{keys: []string{"projects", project.Key, "mcpServers"}, section: project.Key})
		}
	}
	return tables
}

// placeLocalEntries has the entries that the user added for one project run in it. A home folder or a root counts
// as a project to Claude Code once it has been started there, which is no reason to hand it to a server.
func placeLocalEntries(f *finder, file *File) {
	for _, e := range file.Entries {
		if e.Section == "" {
			continue
		}
		e.Disabled = slices.Contains(texts(file.root().Get("projects", e.Section, "disabledMcpServers")), e.Name)
		if dir := filepath.Clean(e.Section); filepath.IsAbs(dir) && !f.holdsHome(dir) {
			e.Cwd = dir
		}
	}
}

// claudeProjects includes the folders above each project, whose .mcp.json Claude Code reads too.
func claudeProjects(f *finder, user []*File) []string {
	var dirs []string
	for _, file := range user {
		for _, project := range file.root().Get("projects").Children() {
			for dir := filepath.Clean(project.Key); filepath.IsAbs(dir) && !f.holdsHome(dir); dir = filepath.Dir(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

func claudeMachineFolder(s System) string {
	switch s.OS {
	case "darwin":
		return filepath.Join(s.Root, "/Library/Application Support/ClaudeCode")
	case "windows":
		return filepath.Join(s.Root, cmp.Or(s.Getenv("ProgramFiles"), `C:\Program Files`), "ClaudeCode")
	}
	return filepath.Join(s.Root, "/etc/claude-code")
}

func claudeBeyond(f *finder, c *Client, user []*File) []*File {
	files := f.managed(c, filepath.Join(claudeMachineFolder(f.System), "managed-mcp.json"))
	configs := below(f.withOverride("CLAUDE_CONFIG_DIR", f.Home), claudeState)
	files = append(files, f.overriddenPlugins(c, configs)...)
	f.noteCursorsImports(files)
	projects := slices.Compact(slices.Sorted(slices.Values(claudeProjects(f, user))))
	for _, config := range configs {
		folder := claudePlugins(f.System, filepath.Join(config.dir, config.pattern))
		folder.config, folder.find = "", plugins.ClaudeCodeOthers
		files = append(files, f.plugins(c, folder, "")...)
		folder.find, folder.scope = plugins.ClaudeCodeProject, Project
		for _, project := range projects {
			files = append(files, f.plugins(c, folder, project)...)
		}
	}
	return files
}

// noteCursorsImports is for the plugins of ~/.claude, which Cursor loads by default. Its switch for that is in a database, and is not read.
func (f *finder) noteCursorsImports(files []*File) {
	for _, file := range files {
		for _, e := range file.Entries {
			if e.Follows() && !e.Disabled && sameFile(e.Override.Path, filepath.Join(f.Home, claudeState)) && len(openedIn("Cursor")(f, nil)) > 0 {
				e.Override.Gap = "Cursor imports Claude Code's plugins, and starts it with no override; switch off third-party plugins in Cursor's settings, then exempt it"
			}
		}
	}
}

func claudePlugins(s System, config string) pluginFolder {
	dir := filepath.Dir(config)
	if sameFile(dir, s.Home) {
		dir = filepath.Join(dir, ".claude")
	}
	return pluginFolder{dir: dir, machine: claudeMachineFolder(s), find: plugins.ClaudeCode, scope: Plugin, config: config}
}
