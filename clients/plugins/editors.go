package plugins

import (
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
)

// Cursor returns the plugins in Cursor's folder. Which are switched on, and which version is in use, only Cursor knows.
func Cursor(s Search, folder string) (found []*Plugin, _ error) {
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		for _, root := range s.List(dir) {
			id, _ := filepath.Rel(filepath.Join(folder, "plugins"), root)
			p := &Plugin{ID: filepath.ToSlash(id), Root: root}
			p.readForEditor(s, []string{".cursor-plugin", ".claude-plugin"}, "CURSOR_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT")
			if len(p.Lists) > 0 || p.Err != nil {
				found = append(found, p)
			} else if depth > 1 {
				search(root, depth-1)
			}
		}
	}
	search(filepath.Join(folder, "plugins", "local"), 1)
	search(filepath.Join(folder, "plugins", "cache"), 3)
	return found, nil
}

// Copilot returns the plugins that Copilot CLI has installed in its folder, which VS Code loads too.
func Copilot(s Search, folder string) (found []*Plugin, _ error) {
	for _, market := range s.List(filepath.Join(folder, "installed-plugins")) {
		for _, root := range s.List(market) {
			found = append(found, forVSCode(s, filepath.Base(root)+"@"+filepath.Base(market), root))
		}
	}
	return found, nil
}

// VSCode returns the plugins that the settings in one of VS Code's user folders name.
func VSCode(s Search, folder string) (found []*Plugin, _ error) {
	path := filepath.Join(folder, "settings.json")
	settings, _ := s.Read(path, document.JSON) // that is reported of the file itself
	for _, location := range settings.Get("chat.pluginLocations").Children() {
		if root := filepath.Clean(where.ExpandTilde(s.Home, location.Key)); filepath.IsAbs(root) {
			p := forVSCode(s, filepath.Base(root), root)
			if location.Text() == "false" {
				p.Off = "in " + path
			}
			found = append(found, p)
		}
	}
	return found, nil
}

// VSCodeInstalled returns the plugins that VS Code has installed from marketplaces. Its clones also hold others, which it does not load.
func VSCodeInstalled(s Search, folder string) (found []*Plugin, _ error) {
	list, err := s.Read(filepath.Join(folder, "agent-plugins", "installed.json"), document.JSON)
	for _, plugin := range list.Get("installed").Children() {
		if root, ok := where.LocalPath(plugin.Get("pluginUri").Text()); ok {
			found = append(found, forVSCode(s, filepath.Base(root), filepath.Clean(root)))
		}
	}
	return found, err
}

func forVSCode(s Search, id, root string) *Plugin {
	p := &Plugin{ID: id, Root: root}
	p.readForEditor(s, []string{".claude-plugin", ".plugin", "."}, "PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT")
	return p
}

// readForEditor reads every list that a plugin has, since it is not known which of them the editor prefers. roots are
// the placeholders for the plugin's folder.
func (p *Plugin) readForEditor(s Search, manifests []string, roots ...string) {
	p.placeholders, p.sets = map[string]string{}, roots
	for _, name := range roots {
		p.placeholders[name] = p.Root
	}
	for _, folder := range manifests {
		path := filepath.Join(p.Root, folder, "plugin.json")
		p.addDeclared(s, path, p.read(s, path, document.JSON).Get("mcpServers"))
	}
	for _, name := range []string{".mcp.json", "mcp.json"} {
		if !slices.ContainsFunc(p.Lists, func(l List) bool { return l.Path == filepath.Join(p.Root, name) }) {
			p.addFile(s, name)
		}
	}
	if p.isPortable(s) {
		p.Fixed = "its plugin is in the portable format, which allows no command outside the plugin"
	}
}
