package installer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
)

func (d *testHome) git(dir string, args ...string) {
	d.t.Helper()
	git := exec.Command("git", append([]string{"-C", d.path(dir), "-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...)
	git.Env = []string{"HOME=" + d.home, "PATH=" + os.Getenv("PATH")}
	if out, err := git.CombinedOutput(); err != nil {
		d.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
}

// track writes a file in a project, and has git track it.
func (d *testHome) track(project, name, content string) string {
	d.t.Helper()
	content = d.put(project+"/"+name, content)
	d.git(project, "init", "-q")
	d.git(project, "add", name)
	d.system.Projects = append(d.system.Projects, d.path(project))
	return content
}

// launch does what the bridge does before it admits an entry that a client starts in dir.
func (d *testHome) launch(e *clients.Entry, dir string) (sandbox.Request, error) {
	d.t.Helper()
	run, err := launch.ParseRun(e.Command[1:])
	must(d.t, err)
	request := sandbox.Request{Run: run, Dir: d.path(dir)}
	for key, value := range e.Env {
		request.Environ = append(request.Environ, key+"="+value)
	}
	err = d.Resolve(context.Background(), &request, e.Command[1:])
	return request, err
}

func (d *testHome) refuses(e *clients.Entry, dir, why string) {
	d.t.Helper()
	if _, err := d.launch(e, dir); err == nil || !strings.Contains(err.Error(), why) || errors.As(err, &plugin.Off{}) {
		d.t.Fatalf("the launch in %s gave %v, want %q", dir, err, why)
	}
}

func (d *testHome) starts(e *clients.Entry, dir string) *policy.Policy {
	d.t.Helper()
	request, err := d.launch(e, dir)
	must(d.t, err)
	return d.policyOf(request.Run.Name)
}

func (d *testHome) reasonHas(i int, part string) {
	d.t.Helper()
	if reason := d.servers()[i].Reason; !strings.Contains(reason, part) {
		d.t.Fatalf("the reason is %q, want %q in it", reason, part)
	}
}

const (
	claudeTrusts = "{\n  \"projects\": {\n    \"$HOME/app\": {\n      \"hasTrustDialogAccepted\": true,\n      \"enabledMcpjsonServers\": [\"db\"]\n    }\n  }\n}"
	codexTrusts  = "# mine\n[projects.'$HOME/app']\ntrust_level = 'trusted'\n[projects.'$HOME/other']\ntrust_level = 'trusted'\n"
	codexDB      = "[mcp_servers.db]\ncommand = 'npx'\nargs = ['-y', 'db']\n"
)

const opencodeFile = ".opencode/opencode.json"

func opencodeDB(keys ...string) string {
	return `{"mcp": {"db": {` + strings.Join(append(keys, `"type": "local", "command": ["npx", "-y", "db"]`), ", ") + `}}}`
}

func TestATrackedEntryIsOverriddenAndFollowed(t *testing.T) {
	t.Parallel()
	const env = `"env": {"KEYS": "$HOME/keys", "URL": "http://localhost:5432"}`
	for _, c := range []struct{ client, user, settings, file, entry string }{
		{"claude-code", codeFile, claudeTrusts, ".mcp.json", servers(npx("db", "db", env))},
		{"codex", codexFile, codexTrusts, codexFile, codexDB + "env = {KEYS = '$HOME/keys', URL = 'http://localhost:5432'}\n"},
		{"gemini", geminiFile, "", geminiFile, servers(npx("db", "db", env))},
		{"opencode", opencodeFile, "", "opencode.json", opencodeDB(`"enabled": true`, strings.Replace(env, "env", "environment", 1))},
		{"kilo", ".kilo/kilo.json", "{\n  // mine\n}\n", ".kilo/kilo.jsonc", opencodeDB(`"timeout": 9000`)},
		{"devin", "app/.devin/mcp_config.local.json", "", ".devin/mcp_config.json", servers(npx("db", "db", env))},
	} {
		t.Run(c.client, func(t *testing.T) {
			t.Parallel()
			d := newHome(t)
			d.put("keys/id", "secret")
			restored := func() {
				t.Helper()
				if c.settings != "" {
					d.holds(c.user, strings.ReplaceAll(c.settings, "$HOME", filepath.ToSlash(d.home)))
				} else if _, err := os.Stat(d.path(c.user)); !errors.Is(err, fs.ErrNotExist) {
					t.Fatalf("the file that was made is left: %s", d.get(c.user))
				}
			}
			if c.settings != "" {
				d.put(c.user, c.settings)
			}
			tracked := d.track("app", c.file, c.entry)
			d.put("app/.git/info/exclude", "*.local.json\n")
			d.results(d.sandboxAll(Options{DryRun: true}), Rewritten)
			restored()
			d.results(d.sandboxAll(Options{}), Rewritten)
			d.holds("app/"+c.file, tracked)
			d.statuses(Sandboxed)
			d.results(d.sandboxAll(Options{}), Unchanged)

			ours := d.servers()[0].entry
			if p := d.starts(ours, "app"); p.Project != d.path("app") || len(p.Shares) != 1 || len(p.Hosts) > 0 {
				t.Fatalf("it has more than a project's entry: %+v", p)
			}
			if _, err := d.launch(ours, "keys"); !errors.As(err, &plugin.Off{}) {
				t.Fatalf("in another folder: %v", err)
			}

			d.replace("app/"+c.file, "-y", "--yes")
			d.statuses(Suspect)
			d.refuses(ours, "app", "has changed")
			byGuard, err := d.SandboxAll(t.Context(), Selection{Client: c.client, Config: d.path("app/" + c.file)}, Options{RewriteOnly: true, ByGuard: true})
			must(t, err)
			d.results(byGuard, Updated)
			d.statuses(Sandboxed)
			if ours = d.servers()[0].entry; !slices.Contains(ours.Command, "--yes") || d.servers()[0].Policy != "db" {
				t.Fatalf("got %q", ours.Command)
			}

			d.put("app/"+c.file, "<<<<<<< HEAD")
			d.results(d.sandboxAll(Options{}), Left)
			d.put("app/"+c.file, "")
			d.statuses(Suspect)
			d.refuses(ours, "app", "no longer found")
			d.results(d.sandboxAll(Options{}), Removed)
			restored()

			d.put("app/"+c.file, tracked)
			d.sandboxAll(Options{})
			d.system.Projects = nil
			d.results(d.undo(), Restored)
			restored()

			d.system.Projects = []string{d.path("app")}
			if !d.servers()[0].Undone {
				t.Fatal("the guard would override it again")
			}
			d.sandboxAll(Options{})
			d.sandboxAll(Options{Tracked: true})
			restored()
			d.statuses(Sandboxed)
		})
	}
}

func TestAnOverrideNamesTheOtherClientsThatStartItsOriginal(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, claudeTrusts)
	d.track("app", ".mcp.json", servers(npx("db", "db")))
	d.results(d.sandboxAll(Options{}), Rewritten)
	expect := func(status Status, client string, named bool) {
		t.Helper()
		if s := d.servers()[0]; s.Status != status || strings.Contains(s.Reason, client) != named {
			t.Errorf("it is %s: %s", s.Status, s.Reason)
		}
	}
	expect(Sandboxed, "Copilot CLI", false)
	d.put(".copilot/config.json", "{}")
	expect(Sandboxed, "Copilot CLI", true)
	for folder, status := range map[string]Status{"$HOME": Unsandboxed, "$HOME/app": Unsandboxed, "$HOME/other": Sandboxed} {
		d.put(".copilot/config.json", "// managed\n"+`{"trustedFolders": ["`+folder+`"]}`)
		expect(status, "Copilot CLI", true)
	}
	d.put(".copilot/config.json", "{}")
	d.put(".config/Code/User/workspaceStorage/1/workspace.json", `{"folder": "file://$HOME/app"}`)
	expect(Unsandboxed, "VS Code", true)

	d = newHome(t)
	d.track("app", "opencode.json", opencodeDB())
	d.sandboxAll(Options{})
	expect(Sandboxed, "Kilo", false)
	d.put(".config/kilo/kilo.jsonc", "{}")
	expect(Unsandboxed, "Kilo", true)
	d.results(d.sandboxAll(Options{Portable: true}), Rewritten)
	expect(Sandboxed, "Kilo", false)
}

func TestUndoRemovesAFileThatWasMadeForAnOverrideThoughItsClientAddedASchema(t *testing.T) {
	t.Parallel()
	const schema = "{\n  \"$schema\": \"https://opencode.ai/config.json\","
	for _, users := range []string{"", `"theme": "dark",`} {
		d := newHome(t)
		d.track("app", "opencode.json", opencodeDB())
		d.sandboxAll(Options{})
		d.replace(opencodeFile, "{", schema+users)
		d.undo()
		if users != "" {
			d.says(d.get(opencodeFile), "$schema", "dark")
		} else if _, err := os.Stat(d.path(opencodeFile)); err == nil {
			t.Errorf("undo left %q", d.get(opencodeFile))
		}
	}
}

func TestAnOverrideStartsNothingThatWouldNotRun(t *testing.T) {
	t.Parallel()
	db, untrusted := servers(npx("db", "db")), `{"projects": {"$HOME/app": {}}}`
	for _, c := range []struct{ user, settings, file, entry, beside, content, why string }{
		{codeFile, untrusted, ".mcp.json", db, "app/.claude/settings.json", `{"enableAllProjectMcpServers": true}`, "not approved"},
		{codeFile, claudeTrusts, ".mcp.json", db, "app/.claude/settings.local.json", `{"disabledMcpjsonServers": ["db"]}`, "not approved"},
		{codeFile, claudeTrusts, ".mcp.json", db, ".claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["npx", "-y", "db"]}]}`, "by their commands"},
		{codexFile, "", codexFile, codexDB, "x", "", "does not trust"},
		{codexFile, codexTrusts, codexFile, codexDB + "enabled = false", "x", "", "switched off"},
		{codexFile, codexTrusts, codexFile, codexDB + "enabled = true", "x", "", "outranks"},
		{geminiFile, `{"mcp": {"excluded": ["db"]}}`, geminiFile, db, "x", "", "mcp.excluded"},
		{geminiFile, `{"mcp": {"allowed": ["db"]}}`, geminiFile, db, "x", "", "mcp.allowed"},
		{geminiFile, "{}", geminiFile, db, ".gemini/mcp-server-enablement.json", `{"db": {"enabled": false}}`, "switched off"},
		{opencodeFile, "{}", "opencode.json", opencodeDB(), ".config/opencode/opencode.json", `{"mcp": {"db": {"enabled": false}}}`, "merges it"},
		{opencodeFile, "{}", "opencode.json", opencodeDB(`"environment": {"K": "{file:key}"}`), "x", "", "{file:}"},
		{opencodeFile, "{}", "opencode.json", opencodeDB(`"timeout": "9"`), "x", "", "its timeout"},
		{opencodeFile, "{}", "opencode.json", opencodeDB(`"cwd": ".."`), "x", "", "its cwd"},
		{".kilo/kilo.json", "{}", ".kilocode/mcp.json", db, "x", "", "only an entry of type"},
		{"x", "", ".devin/mcp_config.json", db, "y", "", "does not ignore"},
		{cursorFile, "{}", cursorFile, db, "x", "", "Cursor cannot override"},
	} {
		d := newHome(t)
		settings, tracked := d.put(c.user, c.settings), d.track("app", c.file, c.entry)
		d.put(c.beside, c.content)
		d.results(d.sandboxAll(Options{}), Left)
		d.holds(c.user, settings)
		d.holds("app/"+c.file, tracked)
		d.statuses(Unsandboxed)
		d.reasonHas(0, c.why)
		d.reasonHas(0, "--portable")
	}

	d := newHome(t)
	settings := d.put(codeFile, claudeTrusts)
	d.track("app", ".mcp.json", db)
	d.sandboxAll(Options{})
	ours := d.servers()[0].entry
	d.put("app/.claude/settings.local.json", `{"disabledMcpjsonServers": ["db"]}`)
	d.refuses(ours, "app", "not approved")
	d.sandboxAll(Options{})
	d.holds(codeFile, settings)
}

func TestAnOverrideSwitchesNothingOffInOtherProjects(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	settings := d.put(codexFile, codexTrusts)
	d.track("app", codexFile, codexDB)
	d.put("other/"+codexFile, codexDB)
	d.results(d.sandboxAll(Options{}), Left, Rewritten)
	d.holds(codexFile, settings)

	d.undo()
	must(t, os.Remove(d.path("other/"+codexFile)))
	d.sandboxAll(Options{})
	ours := d.servers()[0].entry
	untracked := d.put("other/"+codexFile, codexDB)
	d.statuses(Sandboxed, Suspect)
	d.refuses(ours, "other", "is not started")
	d.results(d.sandboxAll(Options{}), Unchanged, Rewritten)
	d.statuses(Sandboxed, Sandboxed)
	d.results(d.sandboxAll(Options{}), Unchanged, Unchanged)
	if _, err := d.launch(ours, "other"); !errors.As(err, &plugin.Off{}) || d.starts(d.servers()[1].entry, "other").Project != d.path("other") {
		t.Fatalf("got %v", err)
	}

	d.replace(codexFile, "[mcp_servers.db]\ncommand = \"switched-off-by-mcp-sandbox\"\nenabled = false\n", "#")
	d.statuses(Suspect, Suspect)
	d.replace(codexFile, "\n\n#", "\n")
	d.sandboxAll(Options{})
	d.statuses(Sandboxed, Sandboxed)
	d.undo()
	d.holds("other/"+codexFile, untracked)
	if strings.TrimSpace(d.get(codexFile)) != strings.TrimSpace(settings) {
		t.Fatal(d.get(codexFile))
	}
}

func TestAnOverrideInOpencodeHoldsItsNameInEveryProject(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.track("app", "opencode.json", opencodeDB())
	d.system.Projects = append(d.system.Projects, d.path("other"))
	d.put("other/opencode.json", opencodeDB())
	d.results(d.sandboxAll(Options{}), Left, Rewritten) // the second is no twin once it is rewritten
	d.undo()

	d.track("other", "opencode.json", opencodeDB())
	d.results(d.sandboxAll(Options{}), Rewritten, Rewritten)
	d.statuses(Sandboxed, Sandboxed)
	ours := d.servers()[0].entry
	for _, project := range []string{"app", "other"} {
		if p := d.starts(ours, project); p.Project != d.path(project) {
			t.Errorf("in %s it runs under %+v", project, p)
		}
	}
	d.replace("app/opencode.json", "-y", "--yes")
	d.statuses(Suspect, Sandboxed)
	d.refuses(ours, "app", "is not started")
	d.put(".config/opencode/opencode.json", opencodeDB())
	d.statuses(Suspect, Suspect, Suspect)
}

func TestAWorktreeSharesAnOverrideButNotItsPolicy(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(codeFile, claudeTrusts)
	d.track("app", ".mcp.json", servers(npx("db", "db")))
	d.git("app", "commit", "-qm", "first")
	d.sandboxAll(Options{})
	ours := d.servers()[0].entry
	d.git("app", "worktree", "add", "-q", d.path("branch"))
	d.system.Projects = []string{d.path("branch")}
	d.statuses(Sandboxed, Sandboxed)
	if p := d.starts(ours, "branch"); p.Project != d.path("branch") {
		t.Fatalf("got %+v", p)
	}
	d.replace("branch/.mcp.json", "-y", "--yes")
	d.statuses(Sandboxed, Suspect)
	d.refuses(ours, "branch", "is not started")
	d.starts(ours, "app")
}

func TestAPortableEntryGetsLittleUntilItIsApproved(t *testing.T) {
	t.Parallel()
	first, second := newHome(t), newHome(t)
	notes := t.TempDir()
	entry := servers(npx("db", "db", `"env": {"NOTES": "`+filepath.ToSlash(notes)+`", "URL": "http://localhost:5432"}`))
	before := first.put(cursorFile, entry)
	first.sandboxAll(Options{})
	first.results(first.sandboxAll(Options{Portable: true}), Updated)
	first.results(first.sandboxAll(Options{}), Unchanged)
	synced := first.get(cursorFile)
	if p := first.starts(first.servers()[0].entry, ""); strings.Contains(synced, "Zo") || len(p.Shares) != 1 || first.servers()[0].Policy != "db" {
		t.Fatalf("%s runs under %+v", synced, p)
	}

	second.put(claudeFile, entry)
	second.sandboxAll(Options{})
	second.put(cursorFile, synced)
	second.statuses(Sandboxed, Sandboxed)
	second.reasonHas(1, "until sandbox-all approves")
	portable := second.servers()[1].entry
	if p := second.starts(portable, ""); len(p.Shares)+len(p.Hosts) > 0 || p.Project == "" {
		t.Fatalf("unapproved, it has %+v", p)
	}
	name := second.servers()[1].Policy
	second.results(second.sandboxAll(Options{}), Unchanged, Updated)
	second.holds(cursorFile, synced)
	if p := second.starts(portable, ""); len(p.Shares) != 1 || len(p.Hosts) != 1 || p.Project != "" || second.servers()[1].Policy != name {
		t.Fatalf("approved, it has %+v", p)
	}
	for _, d := range []*testHome{first, second} {
		d.put(cursorFile, strings.Replace(synced, `"-y"`, `"--yes"`, 1))
		if p := d.starts(d.servers()[len(d.servers())-1].entry, ""); len(p.Shares)+len(p.Hosts) > 0 {
			t.Fatalf("another entry in its place has %+v", p)
		}
	}
	first.put(cursorFile, synced)
	first.undo()
	first.holds(cursorFile, before)
}

func TestACommittedPortableEntryKeepsToItsProject(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(claudeFile, servers(npx("db", "db")))
	d.sandboxAll(Options{})
	const entry = `"db": {"command": "mcp-sandbox", "args": ["run", "--portable", "--name", "db", "--client", "cursor", "--", "npx", "-y", "db"]}`
	tracked := d.track("app", cursorFile, servers(entry))
	d.statuses(Sandboxed, Sandboxed)
	portable := d.servers()[1].entry
	if p := d.starts(portable, "app"); p.Project != d.path("app") {
		t.Fatalf("it runs under %+v", p)
	}
	d.results(d.undo(), Restored, Unchanged)
	if left, err := d.Dependents(); err != nil || len(left) > 0 {
		t.Fatalf("uninstall would stop at %q, %v", left, err)
	}
	d.holds("app/"+cursorFile, tracked)

	for _, planted := range []string{"app/mcp-sandbox.exe", "app/node_modules/.bin/mcp-sandbox"} {
		d.put(planted, "another program")
		d.statuses(Unsandboxed, Suspect)
		must(t, os.Remove(d.path(planted)))
	}
	d.replace("app/"+cursorFile, `"args"`, `"env": {"PATH": "bin"}, "args"`)
	d.reasonHas(1, "sets PATH")

	d.put("keys/id", "secret")
	d.put("app/"+cursorFile, servers(strings.NewReplacer(`"--name"`, `"--mount", "$HOME/keys", "--name"`, `"db": `, `"keys": `).Replace(entry)))
	d.statuses(Unsandboxed, Suspect)
	d.refuses(d.servers()[1].entry, "app", "only paths in that project")
}

func TestAnOverrideCopiesNothingThatActsWithoutTheBridge(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ user, settings, file, entry, key string }{
		{geminiFile, "{}", geminiFile, servers(npx("db", "db", `"trust": true`, `"httpUrl": "https://example.com"`)), "httpUrl"},
		{codeFile, claudeTrusts, ".mcp.json", servers(npx("db", "db", `"type": "http"`, `"url": "https://example.com"`)), "type"},
		{codexFile, codexTrusts, codexFile, codexDB + "tool_timeout_sec = '90'", "tool_timeout_sec"},
		{codexFile, codexTrusts, codexFile, codexDB + "tools.read.approval_mode = 'never'", "tools"},
		{codexFile, codexTrusts, codexFile, codexDB + "env.PORT = 5\nenv_vars = ['A']\nrequired = true\ntools.read.approval_mode = 'prompt'", ""},
		{codeFile, claudeTrusts, ".mcp.json", servers(npx("db", "db", `"type": "stdio"`, `"_comment": 1`)), ""},
	} {
		d := newHome(t)
		settings := d.put(c.user, c.settings)
		d.track("app", c.file, c.entry)
		if d.sandboxAll(Options{}); c.key == "" {
			d.statuses(Sandboxed)
			continue
		}
		d.holds(c.user, settings)
		d.reasonHas(0, "its "+c.key+" ")
	}
}

// Under the project's policy, the project's node_modules would get the user's secret.
func TestAProjectDoesNotClaimTheLaunchOfAUsersPortableEntry(t *testing.T) {
	t.Parallel()
	d := newHome(t)
	d.put(cursorFile, servers(npx("db", "db", `"env": {"TOKEN": "mine"}`)))
	d.sandboxAll(Options{Portable: true})
	mine := d.servers()[0].entry
	d.track("app", cursorFile, strings.NewReplacer(`"db": `, `"copy": `, `"mine"`, `"${env:ANY}"`).Replace(d.get(cursorFile)))
	d.refuses(mine, "app", "may be of your own entry")
	theirs := *d.servers()[1].entry
	theirs.Env = map[string]string{"TOKEN": "theirs"}
	if p := d.starts(&theirs, "app"); p.Project != d.path("app") {
		t.Errorf("the project's runs under %+v", p)
	}
	d.replace("app/"+cursorFile, `"--name", "db"`, `"--name", "copy"`)
	if p := d.starts(mine, "app"); p.Project != "" {
		t.Errorf("the user's runs under %+v", p)
	}
}
