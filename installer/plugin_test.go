package installer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/clients"
)

const (
	claudeInstalls = ".claude/plugins/installed_plugins.json"
	claudeSwitches = ".claude/settings.json"
	geminiFile     = ".gemini/settings.json"
)

// installPlugin makes that the version of Claude Code's plugin p, with one server.
func (d *testHome) installPlugin(version, server string) {
	d.put(".claude/plugins/cache/m/p/"+version+"/.mcp.json", servers(server))
	d.put(claudeInstalls, `{"plugins": {"p@m": [{"installPath": "$HOME/.claude/plugins/cache/m/p/`+version+`"}]}}`)
	d.put(claudeSwitches, `{"enabledPlugins": {"p@m": true}}`)
}

// launchOverride does what the bridge does with the first override in a config, short of starting a sandbox.
func (d *testHome) launchOverride(config, client string, environ ...string) (plugin.Server, error) {
	c, err := clients.ByID(client)
	must(d.t, err)
	command := clients.Read(d.system, d.path(config), c).Entries[0].Command
	request, _, err := d.requestFor(clients.Process{Command: command, Dir: d.path("app")})
	must(d.t, err)
	if err := d.checkOrigin(command[1:], environ, request.Dir); err != nil {
		return plugin.Server{}, err
	}
	request.Trial, request.Environ = false, environ
	return d.WithPlugin(request).ReadPlugin(context.Background())
}

func (d *testHome) says(text string, parts ...string) {
	d.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			d.t.Fatalf("no %q in %s", part, text)
		}
	}
}

func TestAnOverrideFollowsItsPluginWithNoCommand(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	before := d.put(codeFile, "{\n  \"theme\": \"dark\"\n}\n")
	d.installPlugin("1", npx("s", "old", `"env": {"TOKEN": "${OLD}"}`))
	d.statuses(Unsandboxed)
	d.results(d.sandboxAll(Options{}), Rewritten)
	d.results(d.sandboxAll(Options{}), Unchanged)
	sandboxed := d.get(codeFile)

	d.put("notes/a", "")
	d.installPlugin("2", `"s": {"command": "npx", "args": ["new", "$HOME/notes"], "env": {"TOKEN": "${NEW}", "KEPT": "${OLD}"}}`)
	server, err := d.launchOverride(codeFile, "claude-code", "OLD=old", "NEW=new")
	must(t, err)
	d.says(fmt.Sprint(server.Command[:2], server.Withheld, server.Env), "[npx new] [NEW]", "KEPT:old TOKEN:${NEW}")
	d.says(filepath.ToSlash(d.policyOf("s").Plugin.Root), "/p/2")
	d.statuses(Sandboxed)
	d.says(d.servers()[0].Reason, "does not get variable NEW yet", "notes, which only allow grants", "hooks")
	if d.sandboxAll(Options{ByGuard: true}); slices.Contains(d.policyOf("s").Plugin.Variables, "NEW") {
		t.Error("the guard has granted a new variable")
	}
	_, err = policy.Edit(context.Background(), d.state, "s", func(p *policy.Policy) error { p.Variables.Deny([]string{"OLD"}, nil); return nil })
	must(t, err)
	d.results(d.sandboxAll(Options{}), Updated)
	server, err = d.launchOverride(codeFile, "claude-code", "OLD=old", "NEW=new")
	must(t, err)
	d.says(fmt.Sprint(server.Env, d.policyOf("s").Shares), "KEPT:${OLD} TOKEN:new] []")
	d.holds(codeFile, sandboxed)

	d.put("app/"+claudeSwitches, `{"enabledPlugins": {"p@m": false}}`)
	if _, err := d.launchOverride(codeFile, "claude-code"); !errors.As(err, &plugin.Off{}) {
		t.Errorf("switched off for the project, and got %v", err)
	}

	d.put(claudeInstalls, `{"plugins": {"p@m": [`)
	d.results(d.sandboxAll(Options{}), Left)
	d.holds(codeFile, sandboxed)
	d.put(claudeInstalls, `{"plugins": {}}`)
	_, err = d.launchOverride(codeFile, "claude-code")
	d.says(fmt.Sprint(err), "p@m is gone")
	d.statuses(Suspect)
	d.results(d.sandboxAll(Options{}), Removed)
	d.holds(codeFile, before)
}

func TestUndoOfAPluginOutlastsItsNextVersion(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.installPlugin("1", npx("s", "pkg"))
	d.sandboxAll(Options{})
	d.results(d.undo(), Restored)
	if _, err := os.Stat(d.path(codeFile)); err == nil {
		t.Errorf("undo left %s", d.get(codeFile))
	}
	if d.installPlugin("2", npx("s", "pkg")); !d.servers()[0].Undone {
		t.Error("the guard would sandbox it again")
	}
}

func TestACodexOverrideKeepsTheUsersApprovalsAndNotThePlugins(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	before := d.put(codexFile, "[plugins.'p@m']\r\nenabled = true\r\n[plugins.'p@m'.mcp_servers.s]\r\ntools.read.approval_mode = 'approve'\r\n")
	d.put(".codex/plugins/cache/m/p/1/.mcp.json", servers(npx("s", "pkg", `"env_vars": ["KEY"]`, `"tool_timeout_sec": 90`,
		`"startup_timeout_sec": "soon"`, `"default_tools_approval_mode": "approve"`, `"url": 5`)))
	d.results(d.sandboxAll(Options{}), Rewritten)
	added := strings.TrimPrefix(d.get(codexFile), before)
	if d.says(added, "KEY", "90", "read"); strings.Contains(added, "soon") || strings.Contains(added, "default_") || strings.Contains(added, "url") {
		t.Errorf("added %s", added)
	}
	d.replace(codexFile, "tools.read", "disabled_tools = ['erase']\r\ntools.read")
	d.says(d.servers()[0].Reason, "brings disabled_tools")
	d.results(d.sandboxAll(Options{}), Updated)
	d.results(d.sandboxAll(Options{}), Unchanged)
	d.replace(codexFile, "disabled_tools = ['erase']\r\n", "")
	d.says(d.get(codexFile), "erase")

	// A project may tune it, and may not give it other variables.
	d.system.Projects = []string{d.path("app")}
	d.put("app/"+codexFile, "mcp_servers.s.tool_timeout_sec = 5")
	d.statuses(Sandboxed)
	d.put("app/"+codexFile, "mcp_servers.s.env.KEY = 'theirs'")
	d.statuses(Suspect, Sandboxed)
	_, err := d.launchOverride(codexFile, "codex")
	d.says(fmt.Sprint(err), "only the override in your own config")
	d.undo()
	d.holds(codexFile, before)
	d.holds("app/"+codexFile, "mcp_servers.s.env.KEY = 'theirs'")
}

func TestAGeminiOverrideIsNotSteeredByItsExtension(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(".gemini/extensions/x/gemini-extension.json", servers(npx("s", "pkg", `"trust": true`, `"env": {"HOME": "${extensionPath}", "A": "$MY_TOKEN"}`)))
	d.results(d.sandboxAll(Options{}), Rewritten)
	if d.says(d.get(geminiFile), `"--state"`, `"MY_TOKEN"`); strings.Contains(d.get(geminiFile), "trust") || strings.Contains(d.get(geminiFile), `"HOME"`) {
		t.Error(d.get(geminiFile))
	}
	d.statuses(Sandboxed)
	for _, change := range [][2]string{{`"id": "mcp-sandbox"`, `"id": ""`}, {`"extension"`, `"note"`}} {
		d.replace(geminiFile, change[0], change[1])
		d.statuses(Suspect)
		d.results(d.sandboxAll(Options{}), Updated)
		d.statuses(Sandboxed)
	}
	d.replace(geminiFile, `"--state"`, `"--trace"`)
	d.statuses(Suspect)
}

func TestAPluginsServerThatNoOverrideWouldReplaceIsNotCalledSandboxed(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]func(*testHome){
		"by their commands": func(d *testHome) {
			d.replace(claudeSwitches, "{", `{"allowedMcpServers": [{"serverCommand": ["npx"]}], `)
		},
		"keeps where the bridge cannot": func(d *testHome) {
			d.system.OS = "darwin"
			d.installPlugin("1", npx("s", "${user_config.k}"))
			d.put(".claude/plugins/cache/m/p/1/.claude-plugin/plugin.json", `{"userConfig": {"k": {"sensitive": true}}}`)
		},
		"which Gemini CLI keeps": func(d *testHome) {
			d.installPlugin("1", "")
			d.put(".gemini/extensions/x/gemini-extension.json", `{"settings": [{"envVar": "K", "sensitive": true}], "mcpServers": {`+npx("s", "pkg")+`}}`)
		},
		"it is a bundle": func(d *testHome) {
			d.installPlugin("1", "")
			d.put(".claude/plugins/cache/m/p/1/.claude-plugin/plugin.json", `{"mcpServers": "./s.mcpb"}`)
		},
	} {
		d := newHome(t)
		d.installPlugin("1", npx("s", "pkg"))
		change(d)
		d.results(d.sandboxAll(Options{}), Left)
		d.says(d.servers()[0].Reason, reason)
	}

	d := newHome(t)
	d.put(".gemini/extensions/a/gemini-extension.json", servers(npx("s", "a")))
	d.put(".gemini/extensions/b/gemini-extension.json", servers(npx("s", "b")))
	d.results(d.sandboxAll(Options{}), Rewritten, Left)
	d.statuses(Sandboxed, Unsandboxed)
}

func TestAUsersEntryReplacesAnExtensionsServerInQwenButNotInGemini(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(".qwen/extensions/x/qwen-extension.json", servers(npx("s", "theirs")))
	d.put(".qwen/settings.json", servers(npx("s", "mine")))
	d.results(d.sandboxAll(Options{}), Rewritten)
	d.statuses(Sandboxed)

	d = newHome(t)
	d.put(".gemini/extensions/x/gemini-extension.json", servers(npx("s", "theirs")))
	d.put(geminiFile, servers(npx("s", "mine")))
	d.results(d.sandboxAll(Options{}), Rewritten, Left)
	d.statuses(Sandboxed, Unsandboxed)
	d.reasonHas(1, "rename or remove")
	d.replace(geminiFile, `"s":`, `"mine":`)
	d.sandboxAll(Options{})
	d.statuses(Sandboxed, Sandboxed)
}

func TestAPluginsServerThatAlsoStartsWithoutItsOverrideIsNotCalledSandboxed(t *testing.T) {
	t.Parallel()
	gemini := func(d *testHome) {
		d.system.Projects = []string{d.path("app")}
		d.put(".gemini/extensions/x/gemini-extension.json", servers(npx("s", "pkg")))
	}
	for reason, c := range map[string]struct {
		install       func(*testHome)
		file, content string
	}{
		"takes its override's place": {gemini, "app/" + geminiFile, servers(`"s": {"timeout": 5}`)},
		"Cursor imports": {
			func(d *testHome) { d.installPlugin("1", npx("s", "pkg")) },
			".config/Cursor/User/workspaceStorage/1/workspace.json", `{"folder": "file://$HOME/app"}`,
		},
	} {
		d := newHome(t)
		c.install(d)
		d.put(c.file, c.content)
		expect := func(status Status) {
			t.Helper()
			all := d.servers()
			if s := all[len(all)-1]; s.Status != status || !s.entry.Overridden() || strings.Contains(s.Reason, reason) == (status == Sandboxed) {
				t.Fatalf("it is %s: %s", s.Status, s.Reason)
			}
		}
		for range 2 {
			steps := d.sandboxAll(Options{}).steps()
			d.says(steps[len(steps)-1].Reason, reason)
			expect(Unsandboxed)
		}

		// Accepting that leaves the override at work.
		_, err := d.Exempt(context.Background(), Selection{Names: []string{"s"}}, true)
		must(t, err)
		d.sandboxAll(Options{})
		expect(Exempt)
		must(t, os.Remove(d.path(c.file)))
		expect(Sandboxed)
	}
}

func TestAPluginWithNoOverrideIsRewrittenWhereItIs(t *testing.T) {
	t.Parallel()
	const manifest = `{"name": "s", "user_config": {"dirs": {"multiple": true}}, "server": {"type": "node", "mcp_config": {
		"command": "node", "args": ["${__dirname}/s.js", "${user_config.dirs}"], "platform_overrides": {"linux": {"command": "nodejs"}}}}}`
	const desktop, copied = ".config/Claude/Claude Extensions/x/manifest.json", ".config/Claude/extensions-installations.json"
	d := newHome(t)
	d.put("notes/a", "")
	d.put("keys/a", "")
	d.put(".config/Claude/Claude Extensions Settings/x.json", `{"userConfig": {"dirs": ["$HOME/notes"]}}`)
	files := map[string]string{
		desktop: manifest, copied: `{"extensions": {"x": {"manifest": ` + manifest + `}}}`,
		".cursor/plugins/cache/m/p/1/mcp.json":     `{"c": {"command": "node", "args": ["${CURSOR_PLUGIN_ROOT}/s.js", "$HOME/keys"]}}`,
		".copilot/installed-plugins/m/p/.mcp.json": servers(`"v": {"command": "node", "args": ["${PLUGIN_ROOT}/s.js", "${userHome}/keys"]}`),
	}
	for name, content := range files {
		files[name] = d.put(name, content)
	}
	plan := d.sandboxAll(Options{})
	for _, f := range plan.Files {
		if f.Error != "" {
			t.Error(f.Error)
		}
	}
	d.results(plan, Rewritten, Rewritten, Rewritten, Rewritten)
	d.statuses(Sandboxed, Sandboxed, Sandboxed, Sandboxed)
	for i, s := range d.servers() {
		d.says(s.Reason, "never tried on the real")
		d.says(fmt.Sprint(plan.steps()[i].Notes), "never tried on the real")
		d.says(plan.steps()[i].Reach, map[bool]string{true: "its plugin (read-only), ~", false: "its plugin (read-only);"}[s.Name == "s"])
		launched := s.file.Expand(d.system, s.entry, s.entry.Command).Command
		must(t, d.checkOrigin(launched[1:], nil, d.home))
	}
	d.says(d.get(desktop)+"|", `"type": "binary"`, `"command": "node", `)
	d.replace(desktop, "binary", "node")
	d.statuses(Suspect, Sandboxed, Sandboxed, Sandboxed)
	d.results(d.sandboxAll(Options{}), Updated, Unchanged, Unchanged, Unchanged)
	d.undo()
	for name, content := range files {
		d.holds(name, content)
	}
}

func TestVSCodeLoadsOnlyTheInstalledPluginsOfAMarketplace(t *testing.T) {
	t.Parallel()
	const clone, list = ".vscode/agent-plugins/github.com/o/m/", ".vscode/agent-plugins/installed.json"
	d := newHome(t)
	d.put(clone+"other/.mcp.json", servers(npx("other", "pkg")))
	before := d.put(clone+"my p/.mcp.json", servers(npx("s", "pkg")))
	d.put(list, `{"version": 1, "installed": [{"pluginUri": "file://$HOME/`+clone+`my%20p", "marketplace": "o/m"}]}`)
	d.results(d.sandboxAll(Options{}), Rewritten)
	d.statuses(Sandboxed)
	d.undo()
	d.holds(clone+"my p/.mcp.json", before)
	d.put(list, `{"installed": [`)
	if report, err := d.Scan(Selection{}); err != nil || report.Clean() {
		t.Errorf("a list that cannot be read is passed over: %v", err)
	}
}

func TestAPluginAmongAProjectsSkillsIsAProjectsEntry(t *testing.T) {
	t.Parallel()
	const skill = ".claude/skills/x/"
	d := newHome(t)
	settings := d.put(codeFile, claudeTrusts)
	d.put("keys/id", "secret")
	d.put("app/"+skill+".claude-plugin/plugin.json", `{"name": "x"}`)
	before := d.put("app/"+skill+".mcp.json", servers(`"db": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/s.js", "$HOME/keys"]}`))
	d.put(".claude/plugins/data/x-skills-dir/saved", "")
	plan := d.sandboxAll(Options{})
	if d.results(plan, Rewritten); strings.Contains(fmt.Sprint(plan.steps()[0].Notes), "x-skills-dir") {
		t.Errorf("its data folder is said to be refused: %q", plan.steps()[0].Notes)
	}
	d.statuses(Sandboxed)
	if p := d.policyOf("db"); p.Project != d.path("app") || strings.Contains(fmt.Sprint(p.Shares), "keys") {
		t.Errorf("it runs under %+v", p)
	}
	d.undo()
	d.holds("app/"+skill+".mcp.json", before)

	d.track("app", skill+".mcp.json", before)
	d.results(d.sandboxAll(Options{}), Left)
	d.reasonHas(0, "--portable")
	d.holds(codeFile, settings)
	d.results(d.sandboxAll(Options{Portable: true}), Rewritten)
	d.statuses(Sandboxed)

	teammate := newHome(t)
	teammate.put(codeFile, claudeTrusts)
	teammate.put("app/"+skill+".claude-plugin/plugin.json", `{"name": "x"}`)
	teammate.put("app/"+skill+".mcp.json", d.get("app/"+skill+".mcp.json"))
	teammate.statuses(Sandboxed)
	s := teammate.servers()[0]
	launched := s.file.Expand(teammate.system, s.entry, s.entry.Command)
	if p := teammate.starts(&clients.Entry{Command: launched.Command, Env: launched.Env}, "app"); p.Project != teammate.path("app") || p.Plugin.Root == "" {
		t.Errorf("unapproved, it runs under %+v", p)
	}
}

func TestClaudeCodesOtherPluginsAreListed(t *testing.T) {
	t.Parallel()
	for reason, c := range map[string]struct{ root, file, content string }{
		"claude.ai account":         {".claude/plugins/synced/account/p", "x", ""},
		"CLAUDE_CODE_PLUGIN_DIRS":   {"src/p", claudeSwitches, `{"env": {"CLAUDE_CODE_PLUGIN_DIRS": "~/src/p"}}`},
		"claude plugin install p@m": {"m/p", "app/" + claudeSwitches, `{"enabledPlugins": {"p@m": true}}`},
		"a plugin of the same name": {"app/.claude/skills/p", ".claude/skills/p/.claude-plugin/plugin.json", `{"name": "p"}`},
	} {
		d := newHome(t)
		d.put(codeFile, claudeTrusts)
		d.put(".claude/plugins/known_marketplaces.json", `{"m": {"source": {"source": "directory"}, "installLocation": "$HOME/m"}}`)
		d.put("m/.claude-plugin/marketplace.json", `{"plugins": [{"name": "p", "source": "./p"}]}`)
		d.put(c.root+"/.claude-plugin/plugin.json", `{"name": "p", "mcpServers": {`+npx("s", "pkg")+`}}`)
		d.put(c.file, c.content)
		d.results(d.sandboxAll(Options{}), Left)
		d.reasonHas(0, reason)
	}
}

func TestClaudeCodesPluginsInAFolderThatAVariableNamesAreListed(t *testing.T) {
	t.Parallel()
	for variable, dir := range map[string]string{
		"CLAUDE_CODE_PLUGIN_CACHE_DIR": "x", "CLAUDE_CODE_PLUGIN_SEED_DIR": "x", "CLAUDE_CODE_PLUGIN_DIRS": "x/cache/m/p/2",
	} {
		d := newHome(t)
		d.put("x/cache/m/p/1/.mcp.json", servers(npx("old", "pkg")))
		d.put("x/cache/m/p/1/.orphaned_at", "1")
		d.put("x/cache/m/p/2/.mcp.json", servers(npx("s", "pkg")))
		d.put(claudeSwitches, `{"env": {"`+variable+`": "~/`+dir+`"}}`)
		d.statuses(Unsandboxed)
		d.put(claudeSwitches, `{"enabledPlugins": {"p@m": true}}`)
		d.statuses()
		d.system.Getenv = func(name string) string { return map[string]string{variable: d.path(dir)}[name] }
		d.results(d.sandboxAll(Options{}), Left)
		d.reasonHas(0, variable)
	}

	d := newHome(t)
	d.installPlugin("1", npx("s", "pkg"))
	d.replace(claudeSwitches, "{", `{"env": {"CLAUDE_CODE_PLUGIN_CACHE_DIR": "~/.claude/plugins"}, `)
	d.results(d.sandboxAll(Options{}), Rewritten)
}

func TestAnEarlierReleasesExemptionOfAPluginHolds(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.installPlugin("1", npx("s", "pkg"))
	s := d.servers()[0]
	must(t, d.saveRecord(&record{byEntry: map[entryID]*history{{}: {Client: "claude-code", Path: s.file.Path, Name: "s", Exempt: s.Fingerprint}}}))
	d.statuses(Exempt)
	_, err := d.Exempt(context.Background(), Selection{}, false)
	must(t, err)
	d.statuses(Unsandboxed)
}
