package plugins

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// ClaudeCode returns the plugins in one of Claude Code's folders. One that projects have in several versions is there
// once for each, unless the search has a project.
func ClaudeCode(s Search, folder string) ([]*Plugin, error) {
	// The cache also holds old versions, so only this list says what is installed.
	installed, err := s.Read(claudeInstalls(folder), document.JSON)
	var found []*Plugin
	for _, plugin := range installed.Get("plugins").Children() {
		installs := plugin.Children()
		if plugin.Kind() == document.Table { // as the first releases wrote it
			installs = []*document.Value{plugin}
		}
		if s.Project != "" && len(installs) > 1 {
			installs = []*document.Value{slices.MaxFunc(installs, func(a, b *document.Value) int { return s.fit(a) - s.fit(b) })}
		}
		for _, install := range installs {
			if root := install.Get("installPath").Text(); filepath.IsAbs(root) {
				p := &Plugin{ID: plugin.Key, Root: filepath.Clean(root)}
				p.readClaudeCode(s, folder, install)
				p.readClaudeSwitch(s, folder, cmp.Or(s.Project, install.Get("projectPath").Text()), false)
				found = append(found, p)
			}
		}
	}
	return slices.Concat(found, claudeUninstalled(s, folder, installed), claudeSkills(s, folder, folder)), err
}

// claudeUninstalled returns the plugins that settings switch on in a marketplace on this machine. Those need no install.
func claudeUninstalled(s Search, folder string, installed *document.Value) (found []*Plugin) {
	var ids []string
	for _, path := range ClaudeSettings(s.Machine, folder, s.Project) {
		settings, _ := s.Read(path, document.JSON) // Claude Code passes over one that it cannot read
		for _, on := range settings.Get("enabledPlugins").Children() {
			if len(installed.Get("plugins", on.Key).Children()) > 0 || slices.Contains(ids, on.Key) {
				continue
			}
			ids = append(ids, on.Key)
			p := &Plugin{ID: on.Key}
			if p.readClaudeListing(s, folder); p.Root != "" {
				p.readClaudeCode(s, folder, nil)
				p.readClaudeSwitch(s, folder, s.Project, false)
				found = append(found, p)
			}
		}
	}
	return found
}

// claudeSkills returns the plugins among the skills in dir, which are on unless they or the settings say otherwise.
func claudeSkills(s Search, folder, dir string) (found []*Plugin) {
	for _, root := range s.List(filepath.Join(dir, "skills")) {
		manifest, _ := s.Read(filepath.Join(root, ".claude-plugin", "plugin.json"), document.JSON)
		if name := manifest.Get("name").Text(); name != "" && !strings.HasPrefix(filepath.Base(root), ".") {
			p := &Plugin{ID: name + "@skills-dir", Root: root}
			p.readClaudeCode(s, folder, nil)
			p.readClaudeSwitch(s, folder, s.Project, manifest.Get("defaultEnabled").Text() != "false")
			found = append(found, p)
		}
	}
	return found
}

func claudeInstalls(folder string) string {
	return filepath.Join(folder, "plugins", "installed_plugins.json")
}

// fit is greater for an install that is nearer to the open project.
func (s Search) fit(install *document.Value) int {
	project := install.Get("projectPath").Text()
	if project != "" && !where.Within(peek.Resolved(s.Project), peek.Resolved(project)) {
		return -1
	}
	return len(project)
}

var notInFolderName = lazy.Regexp(`[^a-zA-Z0-9_-]`)

func (p *Plugin) readClaudeCode(s Search, folder string, install *document.Value) {
	copied := p.Root
	listingPath, listing := p.readClaudeListing(s, folder)
	if declared := install.Get("entryDeclarations"); declared != nil && p.Root == copied {
		listingPath, listing = claudeInstalls(folder), declared // as it was when that copy was made
	}
	manifestPath := filepath.Join(p.Root, ".claude-plugin", "plugin.json")
	manifest := p.read(s, manifestPath, document.JSON)
	name, _, _ := strings.Cut(p.ID, "@")
	p.Prefix = "plugin:" + cmp.Or(manifest.Get("name").Text(), name) + ":"
	p.addDeclared(s, manifestPath, manifest.Get("mcpServers"))
	if manifest == nil {
		p.clientsFile = listingPath
		p.addDeclared(s, listingPath, listing.Get("mcpServers"))
	}
	p.addFile(s, ".mcp.json")

	p.Data = filepath.Join(folder, "plugins", "data", notInFolderName().ReplaceAllString(p.ID, "-"))
	p.placeholders = map[string]string{"CLAUDE_PLUGIN_ROOT": p.Root, "CLAUDE_PLUGIN_DATA": p.Data, "HOME": s.Home}
	p.project, p.setsProject, p.variables, p.overrideKeys = "CLAUDE_PROJECT_DIR", true, braced, claudeCodeKeys
	p.sets = []string{"CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA"}
	p.readClaudeSettings(s, folder, cmp.Or(manifest, listing))
	p.readClaudeRules(s, filepath.Join(s.Machine, "managed-settings.json"))
	p.readClaudeRules(s, filepath.Join(folder, "settings.json"))
}

// readClaudeRules looks for settings under which an override would not be treated as the plugin's server is.
func (p *Plugin) readClaudeRules(s Search, path string) {
	settings := p.read(s, path, document.JSON)
	byCommand := func(rule *document.Value) bool { return rule.Get("serverCommand") != nil }
	switch only := settings.Get("strictPluginOnlyCustomization"); {
	case only.Text() == "true" || slices.Contains(names(only), "mcp"):
		p.Fixed = path + " allows only plugins' servers, so no override would start"
	case slices.ContainsFunc(slices.Concat(allowlist.Foreign(settings.Get("allowedMcpServers")).Children(), settings.Get("deniedMcpServers").Children()), byCommand):
		p.Fixed = path + " allows or denies servers by their commands, which an override would change"
	}
}

// readClaudeListing returns what its marketplace says of the plugin. One that is inside a marketplace on this machine
// runs from there, and its copy in the cache is not used.
func (p *Plugin) readClaudeListing(s Search, folder string) (path string, listing *document.Value) {
	name, market, _ := strings.Cut(p.ID, "@")
	known := p.read(s, filepath.Join(folder, "plugins", "known_marketplaces.json"), document.JSON).Get(market)
	dir, kind := known.Get("installLocation").Text(), known.Get("source", "source").Text()
	if !filepath.IsAbs(dir) {
		return "", nil
	}
	if path = filepath.Join(dir, ".claude-plugin", "marketplace.json"); kind == "file" {
		path = known.Get("source", "path").Text()
	}
	catalog, _ := s.Read(path, document.JSON) // without it, the client uses the copy too
	for _, listing := range catalog.Get("plugins").Children() {
		if listing.Get("name").Text() != name {
			continue
		}
		if source := listing.Get("source").Text(); source != "" && (kind == "directory" || kind == "file") {
			if !strings.HasPrefix(source, ".") {
				source = filepath.Join(catalog.Get("metadata", "pluginRoot").Text(), source)
			}
			if p.Root = filepath.Join(dir, source); !where.Within(peek.Resolved(p.Root), peek.Resolved(dir)) {
				p.Fixed = "its folder leads out of its marketplace, " + dir
			}
		}
		return path, listing
	}
	if catalog.Get("plugins").Kind() == document.Array {
		p.Off = "as " + path + " no longer lists it"
	}
	return "", nil
}

func (p *Plugin) readClaudeSettings(s Search, folder string, manifest *document.Value) {
	p.settings = map[string]setting{}
	if len(manifest.Get("userConfig").Children()) == 0 {
		return
	}
	// A project's settings are a stranger's, and Claude Code takes no options from them.
	options := p.read(s, filepath.Join(folder, "settings.json"), document.JSON).Get("pluginConfigs", p.ID, "options")
	managed := p.read(s, filepath.Join(s.Machine, "managed-settings.json"), document.JSON).Get("pluginConfigs", p.ID, "options")
	for _, declared := range manifest.Get("userConfig").Children() {
		chosen := cmp.Or(managed.Get(declared.Key), options.Get(declared.Key))
		secret := declared.Get("sensitive").Text() == "true"
		if secret {
			chosen = cmp.Or(p.read(s, filepath.Join(folder, ".credentials.json"), document.JSON).Get("pluginSecrets", p.ID, declared.Key), chosen)
		}
		setting := newSetting(declared, chosen)
		if secret && chosen == nil && s.OS == "darwin" {
			setting.kept, setting.lacking = true, "" // in the Keychain
		} else if setting.values == nil {
			setting.values = []string{""}
		}
		p.settings["user_config."+declared.Key] = setting
	}
}

// ClaudeSettings returns the files of Claude Code's settings, the strongest first: the machine's, the project's if there is one, and the user's.
func ClaudeSettings(machine, folder, project string) []string {
	paths := []string{filepath.Join(machine, "managed-settings.json")}
	if project != "" {
		local := func(dir string) string { return filepath.Join(dir, ".claude", "settings.local.json") }
		paths = append(paths, local(cmp.Or(where.Repository(project), project)), local(project), filepath.Join(project, ".claude", "settings.json"))
	}
	return append(slices.Compact(paths), filepath.Join(folder, "settings.json"))
}

// readClaudeSwitch takes the word of the first settings that have one. A plugin that none names is on only byDefault.
func (p *Plugin) readClaudeSwitch(s Search, folder, project string, byDefault bool) {
	for _, path := range ClaudeSettings(s.Machine, folder, project) {
		if on := p.read(s, path, document.JSON).Get("enabledPlugins", p.ID); on != nil {
			if on.Text() == "false" {
				p.Off = "in " + path
			}
			return
		}
	}
	if !byDefault {
		p.Off = "as no settings that hold here switch it on"
	}
}
