//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

// teamServer adds a line to the file "starts" in its project, with its first argument and whether it can read the second.
const teamServer = `const fs = require('fs');
fs.appendFileSync(__dirname + '/starts', process.argv[2] + (fs.existsSync(process.argv[3]) ? ' bare\n' : ' sandboxed\n'));
require('readline').createInterface({input: process.stdin}).on('line', line => {
	const {id, method, params} = JSON.parse(line), result = {
		'initialize': {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: 'db', version: '1'}},
		'tools/list': {tools: [{name: 'query', inputSchema: {type: 'object'}}]}, 'tools/call': {content: [{type: 'text', text: 'done'}]}, 'ping': {}}[method];
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: '2.0', id, ...result ? {result} : {error: {code: -32601, message: 'no'}}}));
});`

// teamRepository has a server, and a config for it that git tracks.
type teamRepository struct {
	t        *testing.T
	owner    *rig.Home
	dir, key string
}

func newTeamRepository(t *testing.T, owner *rig.Home) teamRepository {
	r := teamRepository{t, owner, owner.Mkdir("app"), owner.Write("keys/deploy", "planted")}
	owner.Write("app/server.js", teamServer)
	owner.Write("app/.gitignore", "starts\nsettings.local.json\n")
	r.in(owner, owner.Command(rig.Need(t, "git"), "init", "-q"))
	return r
}

func (r teamRepository) in(home *rig.Home, cmd *exec.Cmd) string {
	r.t.Helper()
	cmd.Dir = r.dir
	return outputOf(r.t, home, cmd)
}

func (r teamRepository) commit() {
	r.in(r.owner, r.owner.Command("git", "add", "."))
	r.in(r.owner, r.owner.Command("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "change"))
}

func (r teamRepository) sandboxAll() {
	r.t.Helper()
	r.in(r.owner, r.owner.Command(r.owner.CLI, "sandbox-all"))
	r.in(r.owner, r.owner.Command(r.owner.CLI, "scan", "--check"))
	if status := r.in(r.owner, r.owner.Command("git", "status", "--porcelain")); status != "" {
		r.t.Fatalf("git status:\n%s", status)
	}
}

func (r teamRepository) jsonConfig(version string) string {
	return fmt.Sprintf(`{"mcpServers": {"db": {"command": "node", "args": ["server.js", %q, %q]}}}`, version, r.key)
}

// expectStarts has a client start its servers, with no answers cached, and compares what the server has noted.
func (r teamRepository) expectStarts(home *rig.Home, want string, client func() string) {
	r.t.Helper()
	starts := home.Write(filepath.Join(r.dir, "starts"), "")
	succeed(r.t, os.RemoveAll(home.State("cache", "answers")))
	if out := client(); strings.TrimSpace(home.Read(starts)) != want {
		r.t.Fatalf("started %q, want %q\n%s", home.Read(starts), want, out)
	}
}

func TestTwoHomesShareATrackedEntryInClaudeCode_Slow(t *testing.T) {
	t.Parallel()
	first, second := rig.NewHome(t, rig.On(rig.Native)), rig.NewHome(t, rig.On(rig.Native))
	r := newTeamRepository(t, first)
	original := r.jsonConfig("v2")
	first.Write("app/.mcp.json", r.jsonConfig("v1"))
	first.Write("app/.claude/settings.local.json", `{"enabledMcpjsonServers": ["db"]}`)
	r.commit()
	for _, home := range []*rig.Home{first, second} {
		home.Write(".claude.json", fmt.Sprintf(`{"projects": {%q: {"hasTrustDialogAccepted": true}}}`, r.dir))
	}
	expectStarts := func(home *rig.Home, want string) {
		t.Helper()
		r.expectStarts(home, want, func() string { return r.in(home, claudeCode(t, home, r.dir, "mcp", "list")) })
	}
	expectStarts(second, "v1 bare")
	before := second.Read(".claude.json")
	second.MustRun("sandbox-all")
	if second.MustRun("uninstall", "--yes"); second.Read(".claude.json") != before {
		t.Errorf("uninstall left:\n%s", second.Read(".claude.json"))
	}

	r.sandboxAll()
	expectStarts(first, "v1 sandboxed")
	first.Write("app/.mcp.json", original)
	r.commit()
	expectStarts(first, "")

	first.MustRun("sandbox-all", "--portable")
	r.commit()
	if strings.Contains(first.Read("app/.mcp.json"), first.CLI) || strings.Contains(first.Read(".claude.json"), first.CLI) {
		t.Errorf("a path of this machine is left in:\n%s\n%s", first.Read("app/.mcp.json"), first.Read(".claude.json"))
	}
	for _, home := range []*rig.Home{first, second} {
		expectStarts(home, "v2 sandboxed")
		home.MustRun("scan", "--check")
	}
	if first.MustRun("undo"); first.Read("app/.mcp.json") != original {
		t.Errorf("undo left:\n%s", first.Read("app/.mcp.json"))
	}
}

func TestCodexStartsTheOverrideOfATrackedEntry_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	r := newTeamRepository(t, home)
	home.Write("app/.codex/config.toml", fmt.Sprintf("[mcp_servers.db]\ncommand = 'node'\nargs = ['server.js', 'v1', %q]\n", r.key))
	r.commit()
	before := fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", r.dir)
	config := home.Write(".codex/config.toml", before)
	r.sandboxAll()
	_, rest, _ := strings.Cut(home.Read(config), "[mcp_servers.db-")
	alias, _, _ := strings.Cut("db-"+rest, "]")
	for project, want := range map[string]string{r.dir: "v1 sandboxed", home.Mkdir("other"): ""} {
		r.expectStarts(home, want, func() string {
			codex := home.Codex()
			defer codex.Close()
			codex.Project = project
			codex.Elicit = func(*mcp.ElicitParams) *mcp.ElicitResult { return &mcp.ElicitResult{Action: "decline"} }
			_, err := codex.Call(alias, "query", nil) // which waits for its start
			return fmt.Sprint(err)
		})
	}
	if home.MustRun("undo"); home.Read(config) != before {
		t.Errorf("undo left:\n%s", home.Read(config))
	}
}

func TestGeminiStartsTheOverrideOfATrackedEntry_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	home.Env = append(home.Env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
	r := newTeamRepository(t, home)
	home.Write("app/.gemini/settings.json", r.jsonConfig("v1"))
	r.commit()
	const before = `{"privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}, "general": {"enableAutoUpdate": false}}`
	config := home.Write(".gemini/settings.json", before)
	r.sandboxAll()
	r.expectStarts(home, "v1 sandboxed", func() string { return r.in(home, home.Command(geminiCLI.Bin(t, "gemini"), "mcp", "list")) })
	if home.MustRun("undo"); home.Read(config) != before {
		t.Errorf("undo left:\n%s", home.Read(config))
	}
}

func TestOpencodeStartsTheOverrideOfATrackedEntry_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	home.Env = append(home.Env, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1")
	r := newTeamRepository(t, home)
	const schema = `{"$schema": "https://opencode.ai/config.json"` // which opencode adds to a file that lacks it
	home.Write("app/opencode.json", schema+fmt.Sprintf(`, "mcp": {"db": {"type": "local", "enabled": true, "timeout": 180000,
		"command": ["node", "server.js", "v1", %q]}}}`, r.key))
	r.commit()
	config := home.Write(".opencode/opencode.json", schema+"}")
	r.sandboxAll()
	for project, want := range map[string]string{r.dir: "v1 sandboxed", home.Mkdir("other"): ""} {
		r.expectStarts(home, want, func() string {
			list := home.Command(nativeProgram(t, "opencode", "1.19.5", "bin/opencode"), "mcp", "list")
			list.Dir = project
			listing := outputOf(t, home, list)
			if !strings.Contains(listing, "✓ db ") {
				t.Errorf("in %s:\n%s", project, listing)
			}
			return listing
		})
	}
	if home.MustRun("undo"); home.Read(config) != schema+"}" {
		t.Errorf("undo left:\n%s", home.Read(config))
	}
}

func TestASyncedEntryStartsBeforeItIsApproved_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	home.Preinstall(rig.Everything)
	args := []string{"run", "--portable", "--name", "all", "--client", "cursor", "--", "npx", "-y", rig.Everything.Spec()}
	home.Write(".cursor/mcp.json", `{"mcpServers": {"all": {"command": "mcp-sandbox", "args": ["`+strings.Join(args, `", "`)+`"]}}}`)
	bridge := home.Command(home.CLI, args...)
	bridge.Dir = filepath.Dir(home.Mkdir("app/.git"))
	client := home.Connect(bridge, nil)
	client.MustCall("echo", struct {
		Message string `json:"message"`
	}{"hello"})
	client.Close()
	if out := home.MustRun("scan", "--check"); !strings.Contains(out, "until sandbox-all approves") {
		t.Error(out)
	}
}
