package plugins

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
)

// Codex returns the plugins in one of Codex's folders.
func Codex(s Search, folder string) (found []*Plugin, _ error) {
	for _, market := range s.List(filepath.Join(folder, "plugins", "cache")) {
		for _, dir := range s.List(market) {
			versions := slices.DeleteFunc(s.List(dir), func(path string) bool { return !isFolder(path) })
			if len(versions) > 0 && !strings.HasPrefix(filepath.Base(dir), ".") {
				p := &Plugin{ID: filepath.Base(dir) + "@" + filepath.Base(market), Root: slices.MaxFunc(versions, compareVersions), inRoot: true, overrideKeys: codexKeys}
				p.readCodex(s, folder)
				p.readCodexSwitch(s, folder)
				found = append(found, p)
			}
		}
	}
	return found, nil
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// compareVersions puts last the folder that Codex uses.
func compareVersions(a, b string) int {
	switch a, b = filepath.Base(a), filepath.Base(b); {
	case a == "local":
		return 1
	case b == "local":
		return -1
	case semver.IsValid("v"+a) && semver.IsValid("v"+b) && semver.Compare("v"+a, "v"+b) != 0:
		return semver.Compare("v"+a, "v"+b)
	}
	return strings.Compare(a, b)
}

func (p *Plugin) readCodex(s Search, folder string) {
	if !p.isPortable(s) {
		p.addFirstManifest(s, ".mcp.json", ".codex-plugin", ".claude-plugin", ".cursor-plugin")
		return
	}
	name, market, _ := strings.Cut(p.ID, "@")
	p.Data = filepath.Join(folder, "plugins", "data", "agent-plugins", fmt.Sprintf("%x", sha256.Sum256([]byte(market+"\x00"+name))))
	p.placeholders = map[string]string{"PLUGIN_ROOT": p.Root, "PLUGIN_DATA": p.Data}
	p.sets, p.startsInRoot = []string{"PLUGIN_ROOT", "PLUGIN_DATA"}, true
	p.addFile(s, "mcp.json")
	// A manifest for Codex beside the portable one can only have variables handed on.
	extras := &Plugin{Root: p.Root}
	if manifest, _ := s.Read(filepath.Join(p.Root, ".codex-plugin", "plugin.json"), document.JSON); manifest != nil {
		extras.addFirstManifest(s, ".mcp.json", ".codex-plugin")
	}
	p.Extras = extras.Lists
}

// isPortable reports whether the plugin is in the format that several clients share.
func (p *Plugin) isPortable(s Search) bool {
	manifest, _ := s.Read(filepath.Join(p.Root, "plugin.json"), document.JSON) // another file may have that name
	return strings.HasPrefix(manifest.Get("$schema").Text(), "https://agent-plugins.org/schemas/")
}

// addFirstManifest adds the servers that the first manifest in one of these folders declares, or else those of the usual file.
func (p *Plugin) addFirstManifest(s Search, usual string, folders ...string) {
	for _, folder := range folders {
		path := filepath.Join(p.Root, folder, "plugin.json")
		manifest := p.read(s, path, document.JSON)
		declared := manifest.Get("mcpServers")
		// Codex passes over a declaration of any other form.
		switch name, relative := strings.CutPrefix(declared.Text(), "./"); {
		case declared.Kind() == document.Table:
			if inner := declared.Get("mcpServers"); inner.Kind() == document.Table {
				declared = inner
			}
			p.Lists = append(p.Lists, List{Path: path, Table: declared})
			return
		case relative && name != "" && !slices.Contains(strings.Split(filepath.ToSlash(name), "/"), ".."):
			p.addFile(s, name)
			return
		}
		if manifest != nil {
			break
		}
	}
	p.addFile(s, usual)
}

func (p *Plugin) readCodexSwitch(s Search, folder string) {
	path := filepath.Join(folder, "config.toml")
	config := p.read(s, path, document.TOML)
	own := config.Get("plugins", p.ID)
	p.Choices = own.Get("mcp_servers")
	if rules := filepath.Join(s.Machine, "requirements.toml"); allowlist.Foreign(p.read(s, rules, document.TOML).Get("mcp_servers")) != nil {
		p.Fixed = rules + " allows only the entries that it lists, so no override would start"
	}
	if own == nil {
		p.Fixed = path + " does not list its plugin, so only Codex knows whether that is switched on"
	}
	for _, path := range append(s.codexProjectConfigs(config), path) {
		if on := p.read(s, path, document.TOML).Get("plugins", p.ID, "enabled"); on != nil {
			if on.Text() == "false" {
				p.Off = "in " + path
			}
			break
		}
	}
	if config.Get("features", "plugins").Text() == "false" {
		p.Off = "in " + path
	}
}

// codexProjectConfigs returns the open project's configs that the user trusts, the nearest first.
func (s Search) codexProjectConfigs(config *document.Value) (paths []string) {
	if s.Project == "" {
		return nil
	}
	top := cmp.Or(where.Checkout(s.Project), s.Project)
	for dir := s.Project; ; dir = filepath.Dir(dir) {
		if cmp.Or(config.Get("projects", dir, "trust_level"), config.Get("projects", top, "trust_level")).Text() == "trusted" {
			paths = append(paths, filepath.Join(dir, ".codex", "config.toml"))
		}
		if dir == top || dir == filepath.Dir(dir) {
			return paths
		}
	}
}
