package plugins

import (
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/peek"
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

// ClaudeCodeOthers returns the plugins that Claude Code copies from the user's account, and those that a variable has it load from
// another folder. The bridge and the guard may see other variables than Claude Code does, so an override could not follow those.
func ClaudeCodeOthers(s Search, folder string) (found []*Plugin, _ error) {
	add := func(id, root string, onByDefault bool, why string) {
		p := &Plugin{ID: id, Root: root}
		p.readClaudeCode(s, folder, nil)
		p.readClaudeSwitch(s, folder, "", onByDefault)
		p.Fixed, found = why, append(found, p)
	}
	name := func(root string) string {
		manifest, _ := s.Read(filepath.Join(root, ".claude-plugin", "plugin.json"), document.JSON) // read again by add
		return manifest.Get("name").Text()
	}
	for _, account := range s.List(filepath.Join(folder, "plugins", "synced")) {
		for _, root := range s.List(account) {
			add(name(root)+"@synced", root, true, "Claude Code copies its plugin from your claude.ai account; install that from a marketplace instead")
		}
	}
	for _, dir := range s.claudeFolders(folder, "CLAUDE_CODE_PLUGIN_DIRS") {
		add(name(dir.path)+"@inline", dir.path, true, dir.setBy+" loads its plugin; move that to "+filepath.Join(folder, "skills"))
	}
	for _, dir := range s.claudeFolders(folder, "CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_PLUGIN_SEED_DIR") {
		if peek.Resolved(dir.path) == peek.Resolved(filepath.Join(folder, "plugins")) {
			continue
		}
		// A seed's plugins are in no list of installs.
		for _, market := range s.List(filepath.Join(dir.path, "cache")) {
			for _, plugin := range s.List(market) {
				for _, root := range s.List(plugin) {
					if !slices.Contains(s.List(root), filepath.Join(root, ".orphaned_at")) {
						add(filepath.Base(plugin)+"@"+filepath.Base(market), root, false, dir.setBy+" loads its plugin; install that without the variable")
					}
				}
			}
		}
	}
	return found, nil
}

// namedFolder is a folder that a variable lists.
type namedFolder struct{ path, setBy string }

// claudeFolders returns those that some variables list, in Claude Code's settings or in our environment.
func (s Search) claudeFolders(folder string, variables ...string) (named []namedFolder) {
	add := func(list, setBy string) {
		for _, path := range filepath.SplitList(list) {
			path = filepath.Clean(where.ExpandTilde(s.Home, path))
			if filepath.IsAbs(path) && !slices.ContainsFunc(named, func(n namedFolder) bool { return n.path == path }) {
				named = append(named, namedFolder{path, setBy})
			}
		}
	}
	for _, variable := range variables {
		for _, path := range ClaudeSettings(s.Machine, folder, "") {
			settings, _ := s.Read(path, document.JSON) // Claude Code passes over one that it cannot read
			add(settings.Get("env", variable).Text(), variable+" in "+path)
		}
		add(s.Getenv(variable), variable)
	}
	return named
}
