package plugins

import (
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
)

// This file has those of Claude Code's plugins that get no override.

// ClaudeCodeProject returns the plugins that only the open project gives Claude Code. An override would hold in every project, so
// those among its skills are rewritten where they are, like its other entries.
func ClaudeCodeProject(s Search, folder string) (found []*Plugin, _ error) {
	found = claudeSkills(s, folder, filepath.Join(s.Project, ".claude"))
	var switched bool
	for _, path := range slices.DeleteFunc(ClaudeSettings(s.Machine, folder, s.Project), func(path string) bool {
		return slices.Contains(ClaudeSettings(s.Machine, folder, ""), path)
	}) {
		settings, _ := s.Read(path, document.JSON) // Claude Code passes over one that it cannot read
		switched = switched || settings.Get("enabledPlugins") != nil
	}
	if len(found) == 0 && !switched { // as in most projects
		return nil, nil
	}
	anywhere := s
	anywhere.Project = ""
	users, _ := ClaudeCode(anywhere, folder) // the search for those reports it
	isUsers := func(p *Plugin) bool {
		return slices.ContainsFunc(users, func(own *Plugin) bool { return own.ID == p.ID })
	}
	for _, p := range found {
		if isUsers(p) { // whose data and settings it would get
			p.Fixed = "you have a plugin of the same name in " + filepath.Join(folder, "skills")
		}
	}
	installed, _ := s.Read(claudeInstalls(folder), document.JSON)
	for _, p := range slices.DeleteFunc(claudeUninstalled(s, folder, installed), isUsers) {
		p.Fixed = "only a project's settings switch its plugin on; after `claude plugin install " + p.ID + "` it can be sandboxed"
		found = append(found, p)
	}
	return found, nil
}

// ClaudeCodeOthers returns the plugins that Claude Code copies from the user's account, and those that their settings have it load
// from a folder.
func ClaudeCodeOthers(s Search, folder string) (found []*Plugin, _ error) {
	add := func(root, market, why string) {
		manifest, _ := s.Read(filepath.Join(root, ".claude-plugin", "plugin.json"), document.JSON) // read again below
		p := &Plugin{ID: manifest.Get("name").Text() + "@" + market, Root: root}
		p.readClaudeCode(s, folder, nil)
		p.readClaudeSwitch(s, folder, "", true)
		p.Fixed, found = why, append(found, p)
	}
	for _, account := range s.List(filepath.Join(folder, "plugins", "synced")) {
		for _, root := range s.List(account) {
			add(root, "synced", "Claude Code copies its plugin from your claude.ai account; install that from a marketplace instead")
		}
	}
	const variable = "CLAUDE_CODE_PLUGIN_DIRS"
	for _, path := range ClaudeSettings(s.Machine, folder, "") {
		settings, _ := s.Read(path, document.JSON)
		for _, root := range filepath.SplitList(settings.Get("env", variable).Text()) {
			if root = where.ExpandTilde(s.Home, root); filepath.IsAbs(root) {
				add(filepath.Clean(root), "inline", variable+" in "+path+" loads its plugin; move that to "+filepath.Join(folder, "skills"))
			}
		}
	}
	return found, nil
}
