//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// markingServer leaves a file in its home, which is the user's own only outside a sandbox.
const markingServer = `require('fs').writeFileSync(require('os').homedir() + '/started-' + (process.env.MARK || process.argv[2]), '');
require('readline').createInterface({input: process.stdin}).on('line', line => {
	const {id, method, params} = JSON.parse(line), result = {
		'initialize': {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: 'mark', version: '1'}},
		'tools/list': {tools: [{name: 'hello', inputSchema: {type: 'object'}}]}, 'ping': {}}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, ...result ? {result} : {error: {code: -32601, message: 'no'}}}));
});`

// enforceScene is a real client on a machine with an /etc of its own.
type enforceScene struct {
	*rig.Home
	t                            *testing.T
	client, etc, project, script string
	// mock stands for the remote server NAME at /mcp-NAME, and for the client's vendor. It refuses every request.
	mock   string
	launch func()
}

func newEnforceScene(t *testing.T, client string) *enforceScene {
	rig.NeedIsolation(t)
	home := homeWithoutDesktop(t, rig.On(rig.Native))
	s := &enforceScene{Home: home, t: t, client: client, etc: home.OwnEtc(), project: home.Mkdir("app"), script: home.Write("server/mark.js", markingServer)}
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, remote := strings.CutPrefix(r.URL.Path, "/mcp-"); remote && !strings.Contains(name, "/") {
			_ = os.WriteFile(home.Path("started-"+name), nil, 0o600)
		}
		http.Error(w, `{"error": {"code": 400, "message": "no"}}`, http.StatusBadRequest)
	}))
	t.Cleanup(mock.Close)
	s.mock = mock.URL
	return s
}

// entry returns the JSON of a server that leaves that mark.
func (s *enforceScene) entry(name, mark string, more ...string) string {
	return fmt.Sprintf(`%q: {%s}`, name, strings.Join(append(more, fmt.Sprintf(`"command": "node", "args": [%q, %q]`, s.script, mark)), ", "))
}

func (s *enforceScene) paste(config, entries string) {
	s.Write(config, strings.Replace(s.Read(config), `"mcpServers": {`, `"mcpServers": {`+entries+",", 1))
}

// expectStarts has the client start what it will. A mark that was left inside a sandbox begins with a plus.
func (s *enforceScene) expectStarts(when string, want ...string) {
	s.t.Helper()
	marks := func() (all []string) {
		for sign, pattern := range map[string]string{"": s.Path("started-*"), "+": s.State("homes", "*", "started-*")} {
			paths, _ := filepath.Glob(pattern)
			for _, path := range paths {
				all = append(all, sign+strings.TrimPrefix(filepath.Base(path), "started-"))
				succeed(s.t, os.Remove(path))
			}
		}
		return all
	}
	marks()
	succeed(s.t, os.RemoveAll(s.State("cache", "answers")))
	s.launch()
	if got := marks(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.t.Fatalf("%s, these started: %q, want %q\n%v", when, got, want, s.Run("enforce", "status", "--client", s.client))
	}
}

type enforceStatus struct {
	State         string
	Refused       []string
	NotStopped    []string `json:"not_stopped"`
	Administrator struct{ Command string }
}

// expectStatus also checks that each of the holes is named.
func (s *enforceScene) expectStatus(state string, holes ...string) enforceStatus {
	s.t.Helper()
	var status struct{ Clients []enforceStatus }
	result := s.Run("enforce", "status", "--json", "--client", s.client)
	succeed(s.t, json.Unmarshal([]byte(result.Stdout), &status))
	got := status.Clients[0]
	named := func(hole string) bool { return strings.Contains(strings.Join(got.NotStopped, "\n"), hole) }
	if got.State != state || (result.Code == 0) != (state == "on" || state == "off") || len(slices.DeleteFunc(holes, named)) > 0 {
		s.t.Fatalf("want %s, with the holes %q: %v", state, holes, result)
	}
	return got
}

// administer runs the command that output gives for an administrator.
func (s *enforceScene) administer(output, state string) {
	s.t.Helper()
	command := s.expectStatus(state).Administrator.Command
	if command == "" || !strings.Contains(output, command) {
		s.t.Fatalf("no %q in:\n%s", command, output)
	}
	finish(s.t, s.Home, s.Command("sh", "-c", command))
}

func TestEnforceInClaudeCode_Slow(t *testing.T) {
	t.Parallel()
	const config, settings = ".claude.json", ".claude/settings.json"
	const relative = `{"command": "node", "args": ["mark.js", "folder"]}`
	s := newEnforceScene(t, "claude-code")
	s.Env = append(s.Env, "SHELLS=shells")
	s.launch = func() { finish(t, s.Home, claudeCode(t, s.Home, s.project, "mcp", "list")) }
	s.Write(config, fmt.Sprintf(`{"mcpServers": {%s, %s, %s, "remote": {"type": "http", "url": "%s/mcp-remote"}},
		"projects": {%q: {"hasTrustDialogAccepted": true, "enabledMcpjsonServers": ["team"]}, %q: {"mcpServers": {"there": %s}}}}`,
		s.entry("a", "${SHELLS}"), s.entry("b", "${SETTINGS}"), s.entry("exempt", "exempt"), s.mock, s.project, s.Mkdir("other"), relative))
	s.Write("market/.claude-plugin/marketplace.json", `{"name": "m", "owner": {"name": "t"}, "plugins": [{"name": "demo", "source": "./demo"}]}`)
	s.Write("market/demo/.claude-plugin/plugin.json", `{"name": "demo", "version": "1.0.0"}`)
	s.Write("market/demo/mark.js", markingServer)
	s.Write("market/demo/.mcp.json", `{"plugin": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/mark.js", "plugin"]}}`)
	s.Write(settings, `{"env": {"SETTINGS": "settings"}}`)
	finish(t, s.Home, claudeCode(t, s.Home, s.project, "plugin", "install", "demo", "--marketplace", s.Path("market")))
	before := s.Read(settings)
	s.MustRun("exempt", "exempt", "there")
	s.MustRun("sandbox-all", "--rewrite-only", "a", "b")
	s.MustRun("enforce", "on")

	s.paste(config, s.entry("pasted", "pasted"))
	s.Write("app/mark.js", markingServer)
	s.Write("app/.mcp.json", `{"mcpServers": {"team": {"command": "node", "args": ["mark.js", "team"]}}}`)
	finish(t, s.Home, s.Command("sh", "-c", "cd app && git init -q && git add .mcp.json"))
	s.expectStarts("with enforce on", "+shells", "+settings", "exempt", "remote")
	status := s.expectStatus("on", "another env", "a project's .claude/settings.json", "that Claude Code rejects", "remote servers", "exempted or undid: exempt")
	if !slices.Equal(status.Refused, []string{"pasted", "team", "plugin"}) || len(status.NotStopped) != 5 {
		t.Errorf("got %+v", status)
	}
	s.MustRun("exempt", "plugin")
	s.expectStarts("with the plugin exempt", "+shells", "+settings", "exempt", "remote", "plugin")
	s.MustRun("exempt", "--remove", "plugin")
	s.MustRun("sandbox-all", "--rewrite-only")
	s.MustRun("undo", "b")
	usual := []string{"+shells", "settings", "exempt", "remote", "+pasted", "+team", "+plugin"}
	s.expectStarts("once sandboxed", usual...)

	s.paste(config, s.entry("second", "second")+","+s.entry("third", "third")+","+s.entry("twin", "exempt", `"env": {"MARK": "env"}`))
	s.paste(config, fmt.Sprintf(`"here": %s, "new": {"type": "http", "url": "%s/mcp-new"}`, relative, s.mock))
	usual = append(usual, "folder", "new")
	s.Write("app/.claude/settings.json", fmt.Sprintf(`{"allowedMcpServers": [{"serverCommand": ["node", %q, "second"]}]}`, s.script))
	s.expectStarts("with a project's list, another env, another folder and a new remote server", append(usual, "second", "env")...)
	if status := s.expectStatus("on", "twin", "second"); !slices.Equal(status.Refused, []string{"third"}) {
		t.Errorf("got %+v", status)
	}
	s.Write(config, strings.Replace(s.Read(config), "${SETTINGS}", "settings", 1))
	s.MustRun("exempt", "b")
	s.administer(s.MustRun("enforce", "on"), "on")
	s.expectStarts("with the managed settings", append(usual, "env")...)
	if status := s.expectStatus("on"); !slices.Contains(status.Refused, "second") {
		t.Errorf("got %+v", status)
	}
	s.administer(s.MustRun("enforce", "off"), "out-of-step")
	if s.expectStatus("off"); s.Read(settings) != before {
		t.Errorf("enforce off left:\n%s", s.Read(settings))
	}
	succeed(t, os.Remove(s.Path("app/.claude/settings.json")))
	s.expectStarts("with enforce off", append(usual, "second", "third", "env")...)

	s.MustRun("undo", "team", "plugin")
	s.MustRun("enforce", "on")
	s.Write(settings, strings.Replace(s.Read(settings), "{", `{"model": 5,`, 1))
	s.expectStarts("with a value that it rejects", "+shells", "settings", "exempt", "remote", "+pasted", "team", "second", "third", "env", "folder", "new")
}

func TestEnforceInCodex_Slow(t *testing.T) {
	t.Parallel()
	const config, rules, others = ".codex/config.toml", "codex/requirements.toml", "# the company's\nallowed_approval_policies = [\"on-request\"]\n"
	s := newEnforceScene(t, "codex")
	s.launch = func() {
		codex := s.Codex()
		defer codex.Close()
		codex.Servers()
		codex.Project = s.project
		_, _ = codex.Call("team", "hello", nil) // which waits for its start
	}
	paste := func(name string) {
		s.Write(config, s.Read(config)+fmt.Sprintf("\n[mcp_servers.%s]\ncommand = \"node\"\nargs = [%q, %[1]q]\n", name, s.script))
	}
	s.Write(filepath.Join(s.etc, rules), others)
	s.Write(config, fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n[mcp_servers.remote]\nurl = \"%s/mcp-remote\"\n", s.project, s.mock))
	s.Write("app/mark.js", markingServer)
	s.Write("app/"+config, fmt.Sprintf("[mcp_servers.team]\ncommand = \"node\"\nargs = [%q, \"team\"]\n", s.Path("app/mark.js")))
	s.Write("market/.agents/plugins/marketplace.json", `{"name": "m", "plugins": [{"name": "demo", "source": {"source": "local", "path": "./demo"}}]}`)
	s.Write("market/demo/.codex-plugin/plugin.json", `{"name": "demo", "version": "1.0.0"}`)
	s.Write("market/demo/mark.js", markingServer)
	s.Write("market/demo/.mcp.json", `{"mcpServers": {"plugin": {"command": "node", "args": ["mark.js", "plugin"], "cwd": "."}}}`)
	finish(t, s.Home, s.CodexCommand("plugin", "marketplace", "add", s.Path("market")))
	finish(t, s.Home, s.CodexCommand("plugin", "add", "demo@m"))
	paste("exempt")
	s.MustRun("exempt", "exempt")
	out := s.MustRun("enforce", "on")
	paste("pasted")
	s.expectStatus("waiting", "any server")
	s.expectStarts("before the administrator's step", "remote", "exempt", "pasted", "plugin", "team")

	s.administer(out, "waiting")
	status := s.expectStatus("on", "another env", "other args", "another address", "exempted or undid: exempt")
	if !slices.Equal(status.Refused, []string{"pasted", "team", "plugin"}) || len(status.NotStopped) != 4 {
		t.Errorf("got %+v", status)
	}
	s.Write(config, s.Read(config)+fmt.Sprintf("[mcp_servers.new]\nurl = \"%s/mcp-new\"\n", s.mock))
	s.expectStarts("with enforce on", "remote", "exempt")
	s.administer(s.MustRun("sandbox-all", "--rewrite-only"), "out-of-step")
	s.expectStarts("once sandboxed", "remote", "new", "exempt", "+pasted", "+plugin", "+team")

	sandboxed := s.Read(config)
	s.Write(config, strings.NewReplacer(`"exempt"]`, "\"exempt\"]\nenv.MARK = \"env\"\ncwd = \"/\"", `mark.js", "pasted"]`, `mark.js", "args"]`, "mcp-new", "mcp-address").Replace(sandboxed))
	s.expectStarts("with another env, folder, args and address", "remote", "address", "env", "+args", "+plugin", "+team")
	s.Write(config, sandboxed)

	guard := startGuard(t, s.Home, "--auto")
	paste("auto")
	guard.await("sandboxed", "auto", 1)
	told := guard.await("out-of-step", "", 1)
	succeed(t, guard.guard.Cmd.Process.Signal(os.Interrupt))
	guard.guard.Wait()
	s.expectStarts("after the guard's rewrite", "remote", "new", "exempt", "+pasted", "+plugin", "+team")
	var verdict struct {
		Protected bool
		Attention []struct{ Kind, Client, Detail, Fix string }
	}
	s.RunJSON(&verdict, "status", "--json")
	if a := verdict.Attention; !verdict.Protected || len(a) != 1 || a[0].Kind != "out-of-step" || a[0].Client != "codex" || a[0].Detail != told.Reason || !strings.Contains(told.Reason, "auto") {
		t.Fatalf("the guard said %+v, and status %+v", told, verdict)
	}
	s.administer(verdict.Attention[0].Fix, "out-of-step")
	s.expectStarts("after the fix that status gave", "remote", "new", "exempt", "+pasted", "+plugin", "+team", "+auto")

	s.administer(s.MustRun("undo"), "out-of-step")
	paste("second")
	paste("third")
	s.administer(s.MustRun("exempt", "second"), "out-of-step")
	undone := []string{"remote", "new", "exempt", "pasted", "team", "auto", "second"}
	s.expectStarts("after undo and exempt", append(undone, "plugin")...)
	const installed = ".codex/plugins/cache/m/demo/1.0.0/.mcp.json"
	s.Write(installed, strings.Replace(s.Read(installed), `"plugin"]`, `"args"]`, 1))
	s.expectStarts("with other args in the plugin", append(undone, "args")...)
	s.administer(s.MustRun("enforce", "off"), "out-of-step")
	if s.expectStatus("off"); s.Read(filepath.Join(s.etc, rules)) != others {
		t.Errorf("enforce off left:\n%s", s.Read(filepath.Join(s.etc, rules)))
	}
	s.expectStarts("with enforce off", append(undone, "args", "third")...)

	s.administer(s.MustRun("enforce", "on"), "waiting")
	result := s.Run("uninstall", "--yes")
	_, command, _ := strings.Cut(result.Stderr, "as an administrator: ")
	if result.Code != 1 || command == "" {
		t.Fatalf("uninstall: %v", result)
	}
	finish(t, s.Home, s.Command("sh", "-c", command))
	if s.MustRun("uninstall", "--yes"); s.Read(filepath.Join(s.etc, rules)) != others {
		t.Errorf("uninstall left:\n%s", s.Read(filepath.Join(s.etc, rules)))
	}
}

func TestEnforceInGemini_Slow(t *testing.T) {
	t.Parallel()
	const config = ".gemini/settings.json"
	s := newEnforceScene(t, "gemini")
	s.Env = append(s.Env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_API_KEY=none", "GOOGLE_GEMINI_BASE_URL="+s.mock, "TMPDIR="+s.Mkdir("tmp"))
	s.launch = func() { // a session, since `mcp list` reads an empty list another way
		cmd := s.Command(geminiCLI.Bin(t, "gemini"), "-m", "gemini-2.5-flash", "-p", "hi")
		cmd.Dir = s.project
		if result := s.Start(cmd).Wait(); !strings.Contains(result.Stderr, "Status: 400") {
			t.Fatalf("it did not get as far as the model: %v", result)
		}
	}
	before := fmt.Sprintf(`{ // by hand
		"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}, "general": {"enableAutoUpdate": false},
		"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": {"remote": {"httpUrl": "%s/mcp-remote"}}}`, s.mock)
	s.Write(config, before)
	s.Write(".gemini/projects.json", fmt.Sprintf(`{"projects": {%q: "app"}}`, s.project))
	s.MustRun("enforce", "on")
	if s.MustRun("enforce", "off"); s.Read(config) != before {
		t.Fatalf("enforce off left:\n%s", s.Read(config))
	}
	s.MustRun("enforce", "on")
	s.paste(config, s.entry("pasted", "pasted")+","+s.entry("taken", "taken"))
	s.Write(".gemini/extensions/demo/mark.js", markingServer)
	s.Write(".gemini/extensions/demo/gemini-extension.json", `{"name": "demo", "version": "1.0.0",
		"mcpServers": {"extension": {"command": "node", "args": ["${extensionPath}/mark.js", "extension"]}}}`)
	s.Write("app/"+config, `{"mcpServers": {`+s.entry("team", "team")+`}}`)
	if status := s.expectStatus("on", "under a name that is on the list", "shares no name"); len(status.Refused) != 4 || len(status.NotStopped) != 2 {
		t.Errorf("got %+v", status)
	}
	listed := s.Read(config)
	s.paste(config, fmt.Sprintf(`"new": {"httpUrl": "%s/mcp-new"}`, s.mock))
	s.expectStarts("with enforce on", "remote")
	s.Write(config, listed)
	succeed(t, os.Remove(s.Path("app", config)))

	s.MustRun("sandbox-all", "--rewrite-only")
	s.paste(config, s.entry("second", "second"))
	s.Write("app/"+config, `{"mcpServers": {`+s.entry("taken", "name")+`}}`)
	listed = s.Read(config)
	s.Write(config, strings.Replace(listed, fmt.Sprintf(`"remote": {"httpUrl": "%s/mcp-remote"}`, s.mock), s.entry("remote", "own"), 1))
	s.expectStarts("once sandboxed, and with names taken", "own", "+pasted", "+extension", "name")
	s.Write(config, listed)
	s.expectStatus("on", "suspect: taken")

	s.Write("app/"+config, `{"mcp": {"allowed": ["other"]}}`)
	s.expectStarts("with a project's list", "remote", "+pasted", "+extension", "+taken", "second")
	s.expectStatus("on", "any server in "+s.project, "suspect: second")
	succeed(t, os.Remove(s.Path("app", config)))
	s.MustRun("enforce", "off")
	s.expectStarts("with enforce off", "remote", "+pasted", "+extension", "+taken", "second")
}
