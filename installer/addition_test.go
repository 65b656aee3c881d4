package installer

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/internal/hint"
)

func newServer(name, pkg string) newentry.Server {
	return newentry.Server{Name: name, Command: []string{"npx", "-y", pkg}, Env: map[string]string{"TOKEN": "hunter2-hunter2"}}
}

func (d *testHome) add(ctx context.Context, opts Options, ids string, servers ...newentry.Server) (*Plan, error) {
	var additions []Addition
	for _, id := range strings.Fields(ids) {
		c, err := clients.ByID(id)
		must(d.t, err)
		for _, s := range servers {
			additions = append(additions, Addition{Source: clients.Source{Client: c, Path: newentry.Place(d.system, c), Scope: clients.User}, Server: s})
		}
	}
	return d.SandboxNew(ctx, additions, opts)
}

// contents returns the home's files, without the locks, the backups and the record.
func (d *testHome) contents() map[string]string {
	all := map[string]string{}
	must(d.t, filepath.WalkDir(d.home, func(path string, entry fs.DirEntry, err error) error {
		if path == d.state.Path("locks") || path == d.state.Path("backups") {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			name, _ := filepath.Rel(d.home, path)
			all[name] = d.get(name)
		}
		return err
	}))
	return all
}

func TestAnAddedServerIsSandboxedInEachClientAndUndone(t *testing.T) {
	for _, c := range clients.All() {
		d := newHome(t)
		d.bridge.onCheck = func() {
			if len(d.servers()) > 0 {
				t.Errorf("%s had the entry before its server had started", c.ID)
			}
		}
		plan, err := d.add(t.Context(), Options{}, c.ID, newServer("notes", "pkg"))
		must(t, err)
		if d.results(plan, Added); plan.steps()[0].Tools == nil || len(plan.Restart) == 0 || plan.Files[0].Client != c.ID {
			t.Errorf("%s: got %+v", c.ID, plan.steps()[0])
		}
		d.statuses(Sandboxed)
		d.bridge.onCheck = nil
		if d.results(d.sandboxAll(Options{}), Unchanged); len(d.bridge.started) != 1 {
			t.Errorf("%s: it was started %d times", c.ID, len(d.bridge.started))
		}
		d.results(d.undo(), Restored)
		if s := d.servers()[0]; !slices.Equal(s.entry.Command, []string{"npx", "-y", "pkg"}) || s.entry.Env["TOKEN"] != "hunter2-hunter2" {
			t.Errorf("%s: undo left %+v", c.ID, s.entry)
		}
	}
}

func TestAFailedAddLeavesAllAsItWas(t *testing.T) {
	good := newServer("notes", "pkg")
	wider := newServer("old", "broken")
	wider.Env["API_URL"] = "http://localhost:8080"
	for name, c := range map[string]struct {
		servers []newentry.Server
		during  func(d *testHome, cancel func())
		want    string
	}{
		"the second server fails":    {servers: []newentry.Server{good, newServer("bad", "broken")}, want: "bad was not added, as it did not start in its sandbox: it exited, saying ***"},
		"it would widen a policy":    {servers: []newentry.Server{wider}, want: "old was not added"},
		"its command is not for us":  {servers: []newentry.Server{{Name: "x", Command: []string{"docker", "exec", "-i", "c", "server"}}}, want: "x cannot be sandboxed"},
		"it brings flags of its own": {servers: []newentry.Server{{Name: "x", Command: strings.Fields("mcp-sandbox run --mount /srv -- npx pkg")}}, want: "launches mcp-sandbox itself"},
		"it cannot be tried":         {servers: []newentry.Server{{Name: "x", Command: []string{"uv", "run", "x"}}}, want: "x cannot be tried: its code is in"},
		"the user interrupts":        {servers: []newentry.Server{good}, during: func(_ *testHome, cancel func()) { cancel() }, want: "canceled"},
		"the last file has the name": {servers: []newentry.Server{good}, during: func(d *testHome, _ func()) { d.put(codeFile, servers(npx("notes", "mine"))) }, want: `"notes" is there already`},
		"the last file breaks":       {servers: []newentry.Server{good}, during: func(d *testHome, _ func()) { d.put(codeFile, "{") }, want: ".claude.json:1"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newHome(t)
			d.put(cursorFile, "{ // mine\r\n}\r\n")
			d.put(claudeFile, servers(npx("old", "broken", `"env": {"TOKEN": "t", "API_URL": "x"}`)))
			d.sandboxAll(Options{RewriteOnly: true})
			before := d.contents()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			d.bridge.onCheck = func() {
				d.put(".mcp-sandbox/homes/notes/planted", "by the server")
				if c.during != nil {
					c.during(d, cancel)
					if _, err := os.Stat(d.path(codeFile)); err == nil {
						before[codeFile] = d.get(codeFile)
					}
				}
			}
			if c.servers[0].Name != "notes" {
				d.bridge.onCheck = nil
			}
			_, err := d.add(ctx, Options{}, "cursor codex claude-code", c.servers...)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(hint.Text(err), "undo") {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if after := d.contents(); !maps.Equal(after, before) {
				t.Errorf("the files were\n%q\nand are\n%q", before, after)
			}
			rec, err := d.loadRecord()
			if must(t, err); len(rec.Policies) != 1 || len(rec.Entries) != 1 {
				t.Errorf("the record has %v and %d entries", rec.Policies, len(rec.Entries))
			}
		})
	}
}

func TestAnAddKeepsWhatIsWrittenMeanwhileAndSharesOnePolicy(t *testing.T) {
	d := newHome(t)
	d.bridge.onCheck = func() { d.put(codeFile, `{"numStartups": 2}`) }
	plan, err := d.add(t.Context(), Options{}, "codex claude-code", newServer("notes", "pkg"), newentry.Server{Name: "docs", URL: "https://example.com/mcp"})
	must(t, err)
	d.results(plan, Added, Added, Added, Added)
	d.statuses(Sandboxed, Remote, Sandboxed, Remote)
	if names := policy.Names(d.state); len(names) != 1 || len(d.bridge.started) != 1 || !strings.Contains(d.get(codeFile), `"numStartups": 2`) {
		t.Errorf("policies %q, starts %q, and\n%s", names, d.bridge.started, d.get(codeFile))
	}
	// A backup is of the file as it was on disk.
	backups, _ := filepath.Glob(d.state.Path("backups", "*", "*"))
	if raw, _ := os.ReadFile(backups[0]); len(backups) != 1 || string(raw) != `{"numStartups": 2}` {
		t.Errorf("backups %q, the first of which is %s", backups, raw)
	}
}

func TestAProjectsNewServerIsStartedInItsProject(t *testing.T) {
	d := newHome(t)
	c, _ := clients.ByID("cursor")
	d.put("app/README", "")
	plan, err := d.SandboxNew(t.Context(), []Addition{{Source: c.Named(d.system, d.path("app/.cursor/mcp.json")), Server: newServer("notes", "pkg")}}, Options{})
	must(t, err)
	if d.statuses(Sandboxed); plan.steps()[0].Tools == nil || d.policyOf("notes").Project != d.path("app") {
		t.Errorf("got %+v", plan.steps()[0])
	}
}

func TestANewServerThatNamesTheOpenProjectIsStartedWithAnEmptyOne(t *testing.T) {
	d := newHome(t)
	_, err := d.add(t.Context(), Options{}, "cursor", newentry.Server{Name: "files", Command: []string{"npx", "pkg", "${workspaceFolder}"}})
	must(t, err)
	if started := d.bridge.started; len(started) != 1 || !strings.Contains(started[0], "mcp-sandbox-check-") || isDir(started[0]) || !strings.Contains(d.get(cursorFile), "${workspaceFolder}") {
		t.Errorf("it was started with %q, and written as\n%s", started, d.get(cursorFile))
	}
}

func TestScanHidesAnArgumentThatWasGivenAsASecret(t *testing.T) {
	d := newHome(t)
	_, err := d.add(t.Context(), Options{}, "cursor", newentry.Server{Name: "s", Command: []string{"npx", "pkg", "sesame-1"}, Secrets: []string{"sesame-1"}})
	must(t, err)
	if d.results(d.sandboxAll(Options{}), Unchanged); !slices.Equal(d.servers()[0].Masked(), []string{"npx", "pkg", "***"}) {
		t.Errorf("got %q", d.servers()[0].Masked())
	}
}

func TestCopilotsEntryIsInItsOwnFormThoughVSCodeReadsTheFile(t *testing.T) {
	d := newHome(t)
	_, err := d.add(t.Context(), Options{}, "copilot", newServer("notes", "pkg"))
	must(t, err)
	if got := d.get(".copilot/mcp-config.json"); !strings.Contains(got, `"tools"`) || !strings.Contains(got, `"local"`) || strings.Contains(got, "vscode") {
		t.Errorf("got %s", got)
	}
}
