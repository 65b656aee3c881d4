package plugins

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/peek"
)

// Gemini returns the extensions in one of Gemini CLI's folders.
func Gemini(s Search, folder string) (found []*Plugin, _ error) {
	for _, dir := range s.List(filepath.Join(folder, "extensions")) {
		if p, install := readExtension(s, dir, "gemini"); p != nil {
			p.Merged, p.overrideKeys = true, p.geminiKeys
			p.readGeminiRules(s, filepath.Join(folder, "settings.json"), install)
			p.readGeminiRules(s, filepath.Join(s.Machine, "settings.json"), install)
			found = append(found, p)
		}
	}
	return found, nil
}

// Qwen returns the extensions in one of the folders of Qwen Code, a fork of Gemini CLI that merges no entries.
func Qwen(s Search, folder string) (found []*Plugin, _ error) {
	for _, dir := range s.List(filepath.Join(folder, "extensions")) {
		if p, _ := readExtension(s, dir, "qwen"); p != nil {
			p.placeholders["CLAUDE_PLUGIN_ROOT"], p.overrideKeys = p.Root, qwenKeys
			found = append(found, p)
		}
	}
	return found, nil
}

// readExtension returns the extension in dir, if any, and the record of its install. Both files are named after the client.
func readExtension(s Search, dir, client string) (p *Plugin, install *document.Value) {
	p = &Plugin{ID: filepath.Base(dir), Root: dir, project: "workspacePath", variables: bareToo}
	install = p.read(s, filepath.Join(dir, "."+client+"-extension-install.json"), document.JSON)
	if install.Get("type").Text() == "link" {
		p.Root = filepath.Clean(install.Get("source").Text())
	}
	path := filepath.Join(p.Root, client+"-extension.json")
	manifest, err := s.Read(path, document.JSON)
	if manifest == nil && err == nil {
		return nil, nil
	}
	if servers := manifest.Get("mcpServers"); servers != nil || err != nil {
		p.Lists = []List{{Path: path, Table: servers, Keys: []string{"mcpServers"}, Err: err}}
	}
	p.placeholders = map[string]string{"extensionPath": p.Root, "/": s.separator(), "pathSeparator": s.separator(), "HOME": s.Home}
	p.readGeminiSettings(s, dir, manifest)
	p.readGeminiSwitch(s, filepath.Dir(dir), cmp.Or(manifest.Get("name").Text(), p.ID))
	return p, install
}

// readGeminiSettings reads those that are on file. The secret ones are in the system's keyring, and no override gets them.
func (p *Plugin) readGeminiSettings(s Search, dir string, manifest *document.Value) {
	if len(manifest.Get("settings").Children()) == 0 {
		return
	}
	users, projects := readEnvFile(dir), readEnvFile(s.Project)
	// An install copies the extension's own .env over the user's, also as a link to any file.
	linked := p.Root != dir
	if !linked && !where.Within(peek.Resolved(filepath.Join(dir, ".env")), peek.Resolved(dir)) {
		users = nil
	}
	p.settings = map[string]setting{}
	for _, declared := range manifest.Get("settings").Children() {
		name := declared.Get("envVar").Text()
		setting := setting{secret: declared.Get("sensitive").Text() == "true"}
		if value, set := users[name]; set {
			setting.values, setting.chosen = []string{value}, linked
			if other, set := projects[name]; set && other != value {
				setting.inProject = []string{other}
			}
		}
		if setting.kept = setting.secret && setting.values == nil; name != "" {
			p.settings[name], p.sets = setting, append(p.sets, name)
		}
	}
}

// TakeFromProject gives the allowed settings the values that the open project has for them, and returns the others that it has
// one for. A project's file may have any secret, and the extension names its settings as it likes.
func (p *Plugin) TakeFromProject(allowed []string) (withheld []string) {
	for _, name := range slices.Sorted(maps.Keys(p.settings)) {
		switch s := p.settings[name]; {
		case s.inProject == nil:
		case slices.Contains(allowed, name):
			s.values, s.chosen = s.inProject, false
			p.settings[name] = s
		default:
			withheld = append(withheld, name)
		}
	}
	return withheld
}

func readEnvFile(dir string) map[string]string {
	if dir == "" {
		return nil
	}
	values, _ := document.ParseEnv([]byte(peek.Head(filepath.Join(dir, ".env"), 1<<20)), false)
	return values
}

// readGeminiSwitch takes the last rule that matches the project.
func (p *Plugin) readGeminiSwitch(s Search, extensions, name string) {
	path := filepath.Join(extensions, "extension-enablement.json")
	project := "/" + strings.Trim(strings.ReplaceAll(cmp.Or(s.Project, s.Home), `\`, "/"), "/") + "/"
	for _, rule := range p.read(s, path, document.JSON).Get(name, "overrides").Children() {
		pattern, off := strings.CutPrefix(rule.Text(), "!")
		expression := strings.NewReplacer(`/\*`, `(/.*)?`, `\*`, `.*`).Replace(regexp.QuoteMeta(pattern))
		if matches, _ := regexp.MatchString("^"+expression+"$", project); matches && off {
			p.Off = "in " + path
		} else if matches || !off && s.Project == "" {
			p.Off = ""
		}
	}
}

// readGeminiRules looks for settings that keep an extension from being loaded, for where it came from.
func (p *Plugin) readGeminiRules(s Search, path string, install *document.Value) {
	security, kind := p.read(s, path, document.JSON).Get("security"), install.Get("type").Text()
	blocked := security.Get("blockGitExtensions").Text() == "true" && (kind == "git" || kind == "github-release")
	if allowed := names(security.Get("allowedExtensions")); len(allowed) > 0 {
		source := install.Get("source").Text()
		blocked = source == "" || !slices.ContainsFunc(allowed, func(pattern string) bool {
			matches, _ := regexp.MatchString(pattern, peek.Resolved(source))
			return matches
		})
	}
	if blocked {
		p.Off = "by the security settings in " + path
	}
}
