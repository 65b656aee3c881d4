package installer

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer/enforce"
	"mcp-sandbox/internal/hint"
)

const (
	vscodeServers  = ".config/Code/User/mcp.json"
	vscodeSettings = ".config/Code/User/settings.json"
	codexRules     = "root/etc/codex/requirements.toml"
	codexDraft     = ".mcp-sandbox/enforce/codex.toml"
)

func (d *testHome) enforce(client string, on bool) {
	d.t.Helper()
	_, err := d.Enforce(context.Background(), client, on)
	must(d.t, err)
}

func (d *testHome) enforced(client string, state enforce.State, refused ...string) enforce.ClientStatus {
	d.t.Helper()
	lists, err := d.AllowLists()
	must(d.t, err)
	status, err := lists.Status(client)
	must(d.t, err)
	stale, _ := lists.OutOfStep()
	c := status.Clients[0]
	if reported := slices.ContainsFunc(stale, func(s enforce.Stale) bool { return s.Client == client }); c.State != state ||
		!slices.Equal(c.Refused, refused) || reported == status.OK() {
		d.t.Fatalf("got %+v, want %s, refusing %q", c, state, refused)
	}
	return c
}

// rules returns the items of a list in strict JSON, each as its last word, after a plus if it starts the bridge.
func (d *testHome) rules(file, key string, want ...string) {
	d.t.Helper()
	var settings map[string]json.RawMessage
	var items []struct {
		ServerCommand         []string
		ServerName, ServerURL string
	}
	must(d.t, json.Unmarshal([]byte(d.get(file)), &settings))
	must(d.t, json.Unmarshal(settings[key], &items))
	var got []string
	for _, item := range items {
		rule := item.ServerName + item.ServerURL
		if command := item.ServerCommand; len(command) > 1 && command[1] == "run" {
			rule = "+" + command[len(command)-1]
		} else if command != nil {
			rule = command[len(command)-1]
		}
		if rule != "enforced-by-mcp-sandbox" {
			got = append(got, rule)
		}
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("the list is %q, want %q", got, want)
	}
}

func (d *testHome) claudeAllows(want ...string) {
	d.t.Helper()
	d.rules(claudeSwitches, "allowedMcpServers", want...)
}

func (d *testHome) lacks(name string) {
	d.t.Helper()
	if _, err := os.Lstat(d.path(name)); err == nil {
		d.t.Fatalf("%s is there", name)
	}
}

func TestEnforceOffGivesTheBytesBack(t *testing.T) {
	t.Parallel()
	for _, before := range []string{
		"", "\n", "{}", "{ }\n", "{\n}\n", `{"a":1}`, "\ufeff{\r\n\t\"a\": 1\r\n}\r\n", "// only this\n", "{\n  \"a\": 1, // why\n}\n", "{ /* none */ }",
		`{"mcp": {}}`, `{"mcp": {"allowed": []}, "chat.mcp.allowedServers": [ ]}`,
		"{\n  \"mcp\": {\"allowed\": [\n    \"a\" // mine\n  ]},\n  \"chat.mcp.allowedServers\": [\n    {\"serverName\": \"a\"},\n  ]\n}",
	} {
		d := newHome(t)
		d.put(vscodeServers, `{"servers": {`+npx("a", "a")+`, `+npx("b", "b")+`}}`)
		d.put(vscodeSettings, before)
		d.put(geminiFile, before)
		d.enforce("", true)
		d.says(d.get(geminiFile), "enforced-by")
		d.says(d.get(vscodeSettings), "enforced-by")
		_, err := d.Exempt(context.Background(), Selection{}, true)
		must(t, err)
		d.enforce("", false)
		d.holds(vscodeSettings, before)
		d.holds(geminiFile, before)
		d.lacks(".mcp-sandbox/enforce/lists.toml")
	}
}

func TestEnforceOffKeepsWhatTheUserChangedMeanwhile(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers(npx("a", "a")))
	d.enforce("", true)
	d.replace(claudeSwitches, "{", `{"model": "m",`)
	d.replace(claudeSwitches, `"allowedMcpServers": [`, `"allowedMcpServers": [{"serverCommand": ["mine"]},`)
	d.sandboxAll(Options{})
	d.claudeAllows("mine", "*", "+a")
	status, err := d.Enforce(context.Background(), "claude-code", false)
	must(t, err)
	d.claudeAllows("mine")
	d.says(d.get(claudeSwitches)+status.Clients[0].Notes[0], `"model": "m"`, "stops these sandboxed servers: a")
}

func TestTheListFollowsEachCommand(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers(npx("a", "a"), npx("b", "b")))
	d.enforce("", true)
	d.enforced("claude-code", enforce.StateOn, "a", "b")
	d.enforced("gemini", enforce.StateOff)
	exempt := func(on bool) {
		_, err := d.Exempt(context.Background(), Selection{Names: []string{"b"}}, on)
		must(t, err)
	}
	exempt(true)
	d.claudeAllows("*", "b")
	exempt(false)
	d.claudeAllows("*")
	d.sandboxAll(Options{DryRun: true})
	d.claudeAllows("*")
	d.sandboxAll(Options{RewriteOnly: true, ByGuard: true})
	d.claudeAllows("*", "+a", "+b")
	d.undo("a")
	d.claudeAllows("*", "+b", "a")
	d.sandboxAll(Options{Portable: true})
	d.claudeAllows("*", "+a", "+b")
	d.says(d.get(claudeSwitches), `["mcp-sandbox", "run"`)

	// A config that cannot be read says nothing of what it will need.
	whole := d.get(codeFile)
	d.put(codeFile, "{")
	d.sandboxAll(Options{})
	d.claudeAllows("*", "+a", "+b")
	d.put(codeFile, whole)
	d.undo()
	d.replace(codeFile, `"-y", "a"`, `"-y", "other"`)
	d.enforced("claude-code", enforce.StateOn, "a")
	d.enforce("", false)
	d.lacks(".claude")
}

func TestAnAddedServerIsListed(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.enforce("claude-code", true)
	c, err := clients.ByID("claude-code")
	must(t, err)
	source := clients.Source{Client: c, Path: d.path(codeFile), Scope: clients.User}
	_, err = d.SandboxNew(context.Background(), []Addition{{source, newentry.Server{Name: "a", Command: []string{"npx", "a"}}}}, Options{})
	must(t, err)
	d.claudeAllows("*", "+a")
}

func TestBothCommandsAreListedWhileAConfigIsWritten(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers(npx("a", "a")))
	d.sandboxAll(Options{})
	d.enforce("", true)
	sc, report, err := d.firstScan(Selection{})
	must(t, err)
	// An undo that is killed once it has written the config.
	sc.commit(context.Background(), undoer{scanner: sc}.plan(report.Files[0]), nil)
	d.statuses(Unsandboxed)
	d.claudeAllows("*", "+a", "a")
}

func TestAnEntryIsLeftIfItsListCannotFollow(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers(npx("a", "a")))
	d.sandboxAll(Options{})
	d.enforce("", true)
	must(t, os.Chmod(d.path(claudeSwitches), 0o400))
	plan := d.undo()
	d.results(plan, Left)
	d.says(plan.steps()[0].Reason, "read-only")
	d.statuses(Sandboxed)
}

func TestAListThatTheUserHadIsNotWidened(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	entries := servers(npx("a", "a"), npx("b", "b"), `"r": {"url": "https://example.com"}`)
	d.put(codeFile, entries)
	claude := d.put(claudeSwitches, `{"allowedMcpServers": [{"serverName": "a"}]}`)
	gemini := d.put(geminiFile, `{"mcp": {"allowed": ["a"]}, `+entries[1:])
	d.enforce("", true)
	d.sandboxAll(Options{})
	d.claudeAllows("a", "+a")
	d.says(d.get(geminiFile), `["a", "enforced-by-mcp-sandbox"]`)
	for _, client := range []string{"claude-code", "gemini"} {
		c := d.enforced(client, enforce.StateOn)
		if d.says(strings.Join(c.Notes, "\n"), "your own list does not allow b, r"); c.Admin != nil {
			t.Errorf("it offers %+v", c.Admin)
		}
	}
	d.undo()
	d.enforce("", false)
	d.holds(claudeSwitches, claude)
	d.holds(geminiFile, gemini)
}

func TestAnAdministratorsListIsLeftAlone(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put("root/etc/claude-code/managed-settings.json", `{"allowedMcpServers": []}`)
	d.put("root/etc/gemini-cli/settings.json", `{"mcp": {"allowed": ["x"]}}`)
	d.put(codexRules, "[mcp_servers]\n")
	d.enforce("", true)
	for _, client := range []string{"claude-code", "codex", "gemini"} {
		if _, err := d.Enforce(context.Background(), client, true); err == nil {
			t.Errorf("%s was switched on", client)
		}
		d.says(d.enforced(client, enforce.StateOff).Notes[0], "left alone")
	}
	d.lacks(".claude")
}

func TestOverridesAreListedAndGoInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"on sandbox off undo", "on sandbox undo off", "sandbox on off undo", "sandbox on undo off"} {
		d := newHome(t)
		d.track("app", geminiFile, servers(npx("db", "db")))
		for step := range strings.FieldsSeq(order) {
			switch step {
			case "on", "off":
				d.enforce("gemini", step == "on")
			case "sandbox":
				d.results(d.sandboxAll(Options{}), Rewritten)
			case "undo":
				d.results(d.undo(), Restored)
			}
			if step == "on" || step == "sandbox" && order[:2] == "on" {
				d.enforced("gemini", enforce.StateOn, slices.Repeat([]string{"db"}, d.countOf(Unsandboxed))...)
			}
		}
		d.lacks(geminiFile)
	}
}

func (d *testHome) countOf(status Status) int {
	return len(slices.DeleteFunc(d.servers(), func(s *Server) bool { return s.Status != status }))
}

func TestASecretIsNotCopiedWhereOthersReadIt(t *testing.T) {
	t.Parallel()
	const secret = "sk-0123456789abcdefghij"
	d := newHome(t)
	d.put(codeFile, servers(`"a": {"command": "npx", "args": ["a", "--api-key", "`+secret+`"]}`))
	d.put(codexFile, "[mcp_servers.a]\ncommand = 'npx'\nargs = ['a', '--api-key', '"+secret+"']\n[mcp_servers.r]\nurl = 'https://example.com/"+secret+"'\n")
	d.put(claudeSwitches, "{}")
	_, err := d.Exempt(context.Background(), Selection{}, true)
	must(t, err)
	must(t, os.Chmod(d.path(claudeSwitches), 0o644))
	_, err = d.Enforce(context.Background(), "", true)
	if d.holds(claudeSwitches, "{}"); err == nil || !strings.Contains(hint.Of(err), "chmod go-r") {
		t.Fatalf("got %v", err)
	}
	must(t, os.Chmod(d.path(claudeSwitches), 0o600))
	status, err := d.Enforce(context.Background(), "", true)
	must(t, err)
	d.claudeAllows("*", secret)
	printed, _ := json.Marshal(status)
	if all := string(printed) + d.get(".mcp-sandbox/enforce/lists.toml") + d.get(codexDraft); strings.Contains(all, secret) {
		t.Error(all)
	}
}

func TestStatusReadsCodexsRealFile(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codexFile, "[mcp_servers.'a.\"b']\ncommand = 'npx'\nargs = ['a']\n")
	d.enforce("", true)
	install := func(state enforce.State, refused ...string) {
		t.Helper()
		c := d.enforced("codex", state, refused...)
		d.holds(codexDraft, c.Admin.Content)
		d.put(codexRules, c.Admin.Content)
	}
	if c := d.enforced("codex", enforce.StateWaiting); len(c.Stopped) > 0 {
		t.Errorf("got %+v", c)
	}
	d.lacks(codexRules) // though it could have been written
	install(enforce.StateWaiting)
	d.enforced("codex", enforce.StateOn, `a."b`)
	d.says(strings.Join(d.sandboxAll(Options{}).Notes, "\n"), "Codex does not start", "install -D", filepath.Join("enforce", "codex.toml"))
	install(enforce.StateOutOfStep)
	if notes := d.sandboxAll(Options{Strict: true}).Notes; len(notes) > 0 {
		t.Errorf("new flags need no new file: %q", notes)
	}
	d.says(strings.Join(d.undo().Notes, "\n"), "Codex does not start")
	install(enforce.StateOutOfStep)
	d.enforced("codex", enforce.StateOn)
	d.enforce("", false)
	d.says(d.enforced("codex", enforce.StateOutOfStep).Admin.Command, "rm ")
}

func TestEachStaleListIsOneItemWithACommand(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codexFile, "[mcp_servers.a]\ncommand = 'npx'\nargs = ['a']\n[mcp_servers.b]\ncommand = 'npx'\nargs = ['b']\n")
	expect := func(detail, command string) {
		t.Helper()
		lists, err := d.AllowLists()
		must(t, err)
		if stale, _ := lists.OutOfStep(); len(stale) != 1 || !strings.Contains(stale[0].Detail, detail) || !strings.HasPrefix(strings.TrimPrefix(stale[0].Command, "sudo "), command) {
			t.Fatalf("got %+v, want %q and %q", stale, detail, command)
		}
	}
	d.enforce("codex", true)
	expect("stops nothing until", "install -D")
	lists, err := d.AllowLists()
	must(t, err)
	_, watched := lists.OutOfStep()
	d.says(strings.Join(watched, "\n"), "requirements.toml", "codex.toml", "lists.toml")
	d.put(codexRules, d.get(codexDraft))
	d.sandboxAll(Options{RewriteOnly: true, ByGuard: true})
	expect("Codex does not start a, b,", "install -D")
	d.put(codexRules, d.get(codexDraft))
	d.put(codexFile, d.get(codexFile)+"[mcp_servers.r]\nurl = 'https://example.com'\n")
	expect("Codex does not start r,", "mcp-sandbox enforce on --client codex")
	d.enforce("codex", false)
	expect("still obeys", "rm ")
	must(t, os.Remove(d.path(codexRules)))

	d.enforce("claude-code", true)
	d.replace(claudeSwitches, "{", "{ // why\n")
	expect("(hint: remove those)", "mcp-sandbox enforce status --client claude-code")
	d.put(".mcp-sandbox/enforce/lists.toml", "[")
	expect("lists.toml", "mcp-sandbox enforce status")
}

func TestUninstallGivesOneCommandForBothOfRootsFiles(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers())
	d.put(codexFile, "")
	d.enforce("", true)
	d.put(codexRules, d.get(codexDraft))
	d.put("root/etc/claude-code/managed-settings.d/mcp-sandbox.json", d.get(".mcp-sandbox/enforce/claude-code.json"))
	lists, err := d.AllowLists()
	must(t, err)
	d.says(hint.Of(lists.Leave()), "mcp-sandbox.json' && ", "requirements.toml")
	d.enforced("codex", enforce.StateOn)
}

func TestNoListIsDraftedFromAConfigThatCannotBeRead(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codexFile, "[mcp_servers.a]\ncommand = 'npx'\nargs = ['a']\n")
	d.sandboxAll(Options{})
	d.enforce("codex", true)
	d.put(codexRules, d.get(codexDraft))
	d.put(codexFile, d.get(codexFile)+"[")
	d.enforce("codex", true)
	c := d.enforced("codex", enforce.StateOn)
	if c.Admin != nil {
		t.Fatalf("it offers a list without the user's servers: %+v", c.Admin)
	}
	d.says(strings.Join(c.Notes, "\n"), "cannot be drafted", "config.toml")
	d.lacks(codexDraft)
}

func TestAListThatItsClientIgnoresStopsNothing(t *testing.T) {
	t.Parallel()
	for cause, broken := range map[string]string{"has comments": "{ // why\n", "settings.json:1": "{{", "without the list": `{"x": {`} {
		d := newHome(t)
		d.put(codeFile, servers(npx("a", "a")))
		d.enforce("", true)
		if d.replace(claudeSwitches, "{", broken); cause == "without the list" {
			d.put(claudeSwitches, "{}")
		}
		c := d.enforced("claude-code", enforce.StateOutOfStep)
		if d.says(c.Problems[0].Detail, cause); len(c.Stopped) > 0 {
			t.Errorf("got %+v", c)
		}
	}
}

func TestEnforceOffWorksWithoutItsRecord(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, servers(npx("a", "a")))
	before := d.put(claudeSwitches, `{"model": "m"}`)
	d.sandboxAll(Options{})
	d.enforce("", true)
	must(t, os.RemoveAll(d.state.Root))
	d.says(strings.Join(d.undo().Notes, "\n"), "nothing here keeps in step")
	d.enforced("claude-code", enforce.StateOutOfStep)
	d.enforce("", true)
	d.claudeAllows("*", "a")
	must(t, os.RemoveAll(d.state.Root))
	d.enforce("", false)
	d.holds(claudeSwitches, before)
}

// VS Code was never run. What it admits here is what its source says of these rules.
func TestVSCodesListAndItsHolesByItsSource(t *testing.T) {
	t.Parallel()
	const key, anyURL = "chat.mcp.allowedServers", "*://*/*"
	d := newHome(t)
	d.put(vscodeServers, `{"servers": {`+npx("a", "a")+`}}`)
	d.put("app/.mcp.json", servers(npx("shared", "shared")))
	d.system.Projects = []string{d.path("app")}
	d.enforce("vscode", true)
	d.sandboxAll(Options{}, "shared")
	d.undo("shared")
	d.rules(vscodeSettings, key, anyURL, "shared")
	d.replace(vscodeServers, `{"a"`, `{`+npx("twin", "shared", `"env": {"NODE_OPTIONS": "x"}`)+`, "a"`)
	c := d.enforced("vscode", enforce.StateOn, "a")
	if d.says(strings.Join(c.NotStopped, "\n"), "another env", "suspect: twin"); c.Tried {
		t.Error("it is said to be tried")
	}

	d.put(vscodeServers, `{"servers": {`+npx("a", "a")+`, "v": {"command": "npx", "args": ["v", "${input:x}"]}}}`)
	d.sandboxAll(Options{}, "a", "v")
	d.rules(vscodeSettings, key, anyURL, "shared", "a", "v")
	d.put("app/.vscode/mcp.json", `{"servers": {`+npx("a", "other")+`}}`)
	d.says(strings.Join(d.enforced("vscode", enforce.StateOn).NotStopped, "\n"), "under a name", "suspect: a")
}
