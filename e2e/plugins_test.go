//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// pluginServer notes each start in its home, which is the user's own only outside a sandbox, with what it could do.
const pluginServer = `const fs = require('fs'), home = require('os').homedir(), data = process.env.CLAUDE_PLUGIN_DATA || process.env.PLUGIN_DATA;
const can = act => { try { act(); return 'yes' } catch { return 'no' } };
fs.appendFileSync(home + '/starts', [fs.readFileSync(__dirname + '/version'), 'key=' + can(() => fs.readFileSync(process.argv[2])),
	'plugin=' + can(() => fs.writeFileSync(__dirname + '/planted', '')), 'data=' + can(() => fs.writeFileSync(data + '/saved', '')),
	'token=' + process.env.PROBE_TOKEN].join(' ') + '\n');
console.error('signed in with', process.env.PROBE_TOKEN);
require('readline').createInterface({input: process.stdin}).on('line', line => {
	const {id, method, params} = JSON.parse(line), result = {
		'initialize': {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: 'probe', version: '1'}},
		'tools/list': {tools: [{name: 'hello', inputSchema: {type: 'object'}}]}, 'ping': {},
		'tools/call': {content: [{type: 'text', text: '` + pluginAnswer + `'}]}}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, ...result ? {result} : {error: {code: -32601, message: 'no'}}}));
});`

const pluginToken, pluginAnswer = "correct horse", "the probe has answered"

// pluginScene is a real client with the plugin "demo", whose server is "probe".
type pluginScene struct {
	*rig.Home
	t                    *testing.T
	project, source, key string
	config               string // the file that takes the override
	data                 string // whether the client gives it a data folder

	publish func(version string) // writes the client's own files of the plugin
	// launch has the client start its servers, and reports whether it then has the tool under its usual name.
	launch                  func() bool
	install, update, remove func()
	whileInstalled          func() // more checks, if any
}

func newPluginScene(t *testing.T, config, data string) *pluginScene {
	home := rig.NewHome(t, rig.On(rig.Native))
	return &pluginScene{
		Home: home, t: t, config: config, data: data,
		project: home.Mkdir("app"), source: home.Mkdir("market/demo"), key: home.Write("keys/deploy", "planted"),
	}
}

func (s *pluginScene) do(cmd *exec.Cmd) string {
	s.t.Helper()
	cmd.Dir = s.project
	return outputOf(s.t, s.Home, cmd)
}

func (s *pluginScene) release(version string) {
	s.Write("market/demo/server.js", pluginServer)
	s.Write("market/demo/version", version)
	s.publish(version)
}

// expectStarts launches with no answers cached, so that the bridge must start the server.
func (s *pluginScene) expectStarts(version string) {
	s.t.Helper()
	starts, want := s.State("homes", "probe", "starts"), ""
	if s.Write(starts, ""); version != "" {
		want = fmt.Sprintf("%s key=no plugin=no data=%s token=%s\n", version, s.data, pluginToken)
	}
	succeed(s.t, os.RemoveAll(s.State("cache", "answers")))
	if hasTool := s.launch(); hasTool != (want != "") || s.Read(starts) != want {
		s.t.Fatalf("has the tool: %v; started %q, want %q\n%s", hasTool, s.Read(starts), want, s.MustRun("logs", "probe"))
	}
	if _, err := os.Stat(s.Path("starts")); err == nil {
		s.t.Fatalf("it ran unsandboxed: %s", s.Read("starts"))
	}
}

// filesOutside returns the content of each file in the home that is not ours.
func (s *pluginScene) filesOutside() map[string]string {
	all := map[string]string{}
	succeed(s.t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if path == s.State() || path == s.Path(".local") {
			return fs.SkipDir
		} else if err == nil && entry.Type().IsRegular() {
			all[path] = s.Read(path)
		}
		return err
	}))
	return all
}

func (s *pluginScene) play() {
	t := s.t
	s.release("1.0.0")
	s.install()
	before := s.filesOutside()
	s.MustRun("sandbox-all", "--rewrite-only")
	if s.MustRun("undo"); !maps.Equal(s.filesOutside(), before) {
		t.Fatalf("undo left %s as\n%s", s.config, s.Read(s.config))
	}

	if out := s.MustRun("sandbox-all"); !strings.Contains(out, "1 tool") || !strings.Contains(out, "hooks and commands run outside") {
		t.Error(out)
	}
	s.expectStarts("1.0.0")
	s.release("1.1.0")
	s.update()
	s.expectStarts("1.1.0")
	written := s.MustRun("scan", "--check", "--json") + s.Read(s.config) + s.Read(s.State("servers", "probe.toml")) + s.MustRun("logs", "probe")
	if strings.Contains(written, pluginToken) || !strings.Contains(written, "signed in with") {
		t.Errorf("the secret is written down, or the server's output is not:\n%s", written)
	}
	if s.whileInstalled != nil {
		s.whileInstalled()
	}

	s.remove()
	s.expectStarts("")
	if s.MustRun("sandbox-all"); strings.Contains(s.Read(s.config), s.CLI) {
		t.Errorf("the override is still there:\n%s", s.Read(s.config))
	}
}

func TestClaudeCodeRunsAPluginsServerInASandbox_Slow(t *testing.T) {
	t.Parallel()
	s := newPluginScene(t, ".claude.json", "yes")
	claude := func(args ...string) { s.do(claudeCode(t, s.Home, s.project, args...)) }
	s.Write(s.config, fmt.Sprintf(`{"projects": {%q: {"hasTrustDialogAccepted": true}}}`, s.project))
	// From a repository, so that each version gets a folder of its own, and the old one stays.
	s.Write("market/.claude-plugin/marketplace.json", fmt.Sprintf(`{"name": "m", "owner": {"name": "t"},
		"plugins": [{"name": "demo", "source": {"source": "url", "url": "file://%s"}}]}`, s.source))
	s.publish = func(version string) {
		s.Write("market/demo/.claude-plugin/plugin.json", `{"name": "demo", "version": "`+version+`",
			"userConfig": {"token": {"type": "string", "title": "t", "description": "t", "sensitive": true}}}`)
		s.Write("market/demo/.mcp.json", fmt.Sprintf(`{"probe": {"command": "node", "args": ["${CLAUDE_PLUGIN_ROOT}/server.js", %q],
			"env": {"PROBE_TOKEN": "${user_config.token}"}}}`, s.key))
		s.do(s.Command("sh", "-c", `cd "$0" && git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm "$1"`, s.source, version))
	}
	s.install = func() {
		claude("plugin", "install", "demo", "--marketplace", s.Path("market"), "--config", "token="+pluginToken)
	}
	s.update = func() { claude("plugin", "update", "demo@m") }
	s.remove = func() { claude("plugin", "uninstall", "demo@m") }
	s.launch = func() bool {
		// With no login it lists its tools, and then fails.
		cmd := claudeCode(t, s.Home, s.project, "-p", "hi", "--output-format", "stream-json", "--verbose")
		cmd.Env = append(cmd.Env, "MCP_CONNECTION_NONBLOCKING=false", "MCP_CONNECT_TIMEOUT_MS=180000")
		return strings.Contains(s.Start(cmd).Wait().Stdout, `"mcp__plugin_demo_probe__hello"`)
	}
	s.play()
}

func TestCodexRunsAPluginsServerInASandbox_Slow(t *testing.T) {
	t.Parallel()
	s := newPluginScene(t, ".codex/config.toml", "yes")
	s.Env = append(s.Env, "PROBE_TOKEN="+pluginToken)
	const schema = `"$schema": "https://agent-plugins.org/schemas/1.0.0/`
	s.Write("market/.agents/plugins/marketplace.json", `{"name": "m", "plugins": [{"name": "demo", "source": {"source": "local", "path": "./demo"}}]}`)
	s.publish = func(version string) {
		s.Write("market/demo/plugin.json", `{`+schema+`plugin.schema.json", "name": "demo", "version": "`+version+`"}`)
		s.Write("market/demo/mcp.json", fmt.Sprintf(`{`+schema+`mcp.schema.json", "mcpServers": {"probe": {"type": "stdio", "command": "node", "args": ["server.js", %q]}}}`, s.key))
		s.Write("market/demo/.codex-plugin/plugin.json", `{"name": "demo", "mcpServers": {"probe": {"command": "node", "env_vars": ["PROBE_TOKEN"]}}}`)
	}
	s.update = func() { s.do(s.CodexCommand("plugin", "add", "demo@m")) }
	s.install = func() {
		s.do(s.CodexCommand("plugin", "marketplace", "add", s.Path("market")))
		s.update()
	}
	s.remove = func() { s.do(s.CodexCommand("plugin", "remove", "demo@m")) }
	var listed rig.CodexServer
	s.launch = func() bool {
		codex := s.Codex()
		defer codex.Close()
		listed = codex.Servers()["probe"]
		return slices.Equal(listed.Tools, []string{"hello"})
	}
	s.whileInstalled = func() {
		s.Write(s.config, strings.Replace(s.Read(s.config), "enabled = true", "enabled = false", 1))
		if s.expectStarts(""); listed.Error != "" || !strings.Contains(s.MustRun("logs", "probe"), "is switched off, in") {
			t.Errorf("switched off, Codex says %q", listed.Error)
		}
	}
	s.play()
}

// playExtension plays the scene in real sessions of Gemini CLI or its fork, whose model calls the tool if it is offered.
func (s *pluginScene) playExtension(program, manifest, prompt string, model *mockModel) {
	s.Env = append(s.Env, "MY_TOKEN="+pluginToken)
	client := func(args ...string) string {
		cmd := s.Command(program, args...)
		cmd.Stdin = strings.NewReader("y\n")
		return s.do(cmd)
	}
	s.publish = func(version string) {
		s.Write("market/demo/"+manifest, fmt.Sprintf(`{"name": "demo", "version": %q, "mcpServers": {"probe": {"command": "node", "timeout": 180000,
			"args": ["${extensionPath}${/}server.js", %q], "cwd": "${extensionPath}", "env": {"PROBE_TOKEN": "$MY_TOKEN"}}}}`, version, s.key))
	}
	s.install = func() { client("extensions", "install", s.source, "--consent") }
	s.update = func() { client("extensions", "update", "demo") }
	s.remove = func() { client("extensions", "uninstall", "demo") }
	s.launch = func() bool {
		out := client("--yolo", "--model", "mock", "-p", prompt)
		offered, answered := model.lastSession()
		if len(offered) > 1 || answered != (len(offered) == 1) {
			s.t.Errorf("the model was offered %q, and got an answer: %v\n%s", offered, answered, out)
		}
		return slices.Contains(offered, model.tool)
	}
	s.play()
}

func TestGeminiRunsAnExtensionsServerInASandbox_Slow(t *testing.T) {
	t.Parallel()
	s := newPluginScene(t, ".gemini/settings.json", "no")
	model := newMockModel(t, "mcp_probe_hello", pluginAnswer)
	s.Env = append(s.Env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true", "GEMINI_API_KEY=mock", "GOOGLE_GEMINI_BASE_URL="+model.URL)
	s.Write(s.config, `{ // by hand
		"security": {"auth": {"selectedType": "gemini-api-key"}}, "experimental": {"extensionReloading": true},
		"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}, "general": {"enableAutoUpdate": false}}`)
	// Each session also reloads the extension, and then goes on to the model.
	s.playExtension(geminiCLI.Bin(t, "gemini"), "gemini-extension.json", "/extensions restart demo", model)
}

func TestQwenRunsAnExtensionsServerInASandbox_Slow(t *testing.T) {
	t.Parallel()
	s := newPluginScene(t, ".qwen/settings.json", "no")
	model := newMockModel(t, "mcp__probe__hello", pluginAnswer)
	s.Env = append(s.Env, "QWEN_CODE_NO_RELAUNCH=true", "GEMINI_API_KEY=mock", "GEMINI_MODEL=mock", "GOOGLE_GEMINI_BASE_URL="+model.URL)
	// With tool_search, the model is offered a server's tools only once it asks.
	s.Write(s.config, `{"$version": 4, "security": {"auth": {"selectedType": "gemini"}}, "permissions": {"deny": ["tool_search"]},
		"privacy": {"usageStatisticsEnabled": false}}`)
	s.playExtension(qwenCode.Bin(t, "qwen"), "qwen-extension.json", "hi", model)
}

func TestGuardSandboxesANewPluginAndClearsAwayARemovedOne_Slow(t *testing.T) {
	t.Parallel()
	home := homeWithoutDesktop(t)
	before := `{"theme": "dark"}`
	config := home.Write(".gemini/settings.json", before)
	guard := startGuard(t, home, "--auto")
	manifest := home.Write(".gemini/extensions/demo/gemini-extension.json", `{"name": "demo", "mcpServers": {"probe": {"command": "npx", "args": ["pkg"]}}}`)
	if event := guard.await("flagged", "probe", 1); event.Path != manifest {
		t.Errorf("got %+v", event)
	}
	guard.await("sandboxed", "probe", 1)
	succeed(t, os.RemoveAll(filepath.Dir(manifest)))
	rig.Eventually(t, func() error {
		if now := home.Read(config); now != before {
			return fmt.Errorf("the config is %s", now)
		}
		return nil
	})
}
