package installer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/backend"
)

func TestTypeScriptEntriesStayOnE2BAndComeBackWithUndo(t *testing.T) {
	const key = `"env": {"E2B_API_KEY": "e2b_0123456789", "TOKEN": "t", "UNNAMED": "u"}`
	for name, c := range map[string]struct{ entry, want string }{
		"plain": {
			`"command": "npx", "args": ["-y", "mcp-sandbox", "run", "--", "npx", "-y", "server"]`,
			`--backend e2b -- npx -y server`,
		},
		"every flag": {
			`"command": "npx", "args": ["mcp-sandbox@0.2.1", "--ttl=3600", "--template", "run", "run", "--env", "TOKEN", "--env", "A=1", ` +
				`"--fs", "$HOME/docs:/data", "--fs", "./here", "--trace", "out.json", "--setup", "npm i -g x", "--", "deno", "run", "/data/x.ts"], ` + key,
			`--backend e2b --template run --env TOKEN --env A=1 --fs $HOME/docs:/data --fs ./here --setup npm i -g x --ttl 1h --trace out.json.jsonl -- deno run /data/x.ts`,
		},
		"through cmd": {
			`"command": "cmd", "args": ["/c", "npx", "-y", "mcp-sandbox", "run", "--", "server"]`,
			`--backend e2b -- server`,
		},
		"installed globally": {
			`"command": "mcp-sandbox", "args": ["run", "--", "npx", "-y", "server", "$HOME/docs"], ` + key,
			`--backend e2b -- npx -y server $HOME/docs`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newHome(t)
			d.put("docs/a.txt", "")
			original := d.put(cursorFile, servers(`"s": {`+c.entry+`}`))
			d.statuses(Suspect)
			d.results(d.sandboxAll(Options{Backend: backend.Native}), Rewritten)
			s := d.servers()[0]
			got := strings.ReplaceAll(strings.Join(s.entry.Command[1:], " "), filepath.ToSlash(d.home), "$HOME")
			if want := "run --name s --client cursor " + c.want; got != want || s.Reason != "" {
				t.Errorf("the entry is\n%s (%s), want\n%s", got, s.Reason, want)
			}
			if p := d.policyOf("s"); p.Backend != backend.E2B || slices.Contains(p.Env, "E2B_API_KEY") || slices.Contains(p.Env, "UNNAMED") {
				t.Errorf("the policy is %+v", p)
			}
			d.statuses(Sandboxed)
			d.results(d.sandboxAll(Options{}), Unchanged)
			d.results(d.undo(), Restored)
			if d.holds(cursorFile, original); !d.servers()[0].Undone {
				t.Error("the guard would convert it again")
			}
			d.results(d.sandboxAll(Options{}), Rewritten)
			d.statuses(Sandboxed)
		})
	}
}

func TestATypeScriptEntryThatCannotBeConvertedIsNotSandboxed(t *testing.T) {
	for _, args := range []string{`"run", "--no-such-flag", "--", "x"`, `"--help"`, `"run", "--fs", "$HOME/.ssh", "--", "x"`} {
		d := newHome(t)
		d.put(".ssh/id", "")
		original := d.put(cursorFile, servers(`"s": {"command": "npx", "args": ["-y", "mcp-sandbox", `+args+`]}`))
		d.results(d.sandboxAll(Options{}), Left)
		d.holds(cursorFile, original)
	}
}

func TestAConvertedEntryTakesNoOtherToTheCloud(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(`"s": {"command": "npx", "args": ["mcp-sandbox", "run", "--", "npx", "-y", "server"]}`))
	d.put(claudeFile, servers(npx("s", "server")))
	var backends []string
	for _, step := range d.sandboxAll(Options{}).steps() {
		backends = append(backends, step.Backend)
	}
	if slices.Sort(backends); !slices.Equal(backends, []string{backend.E2B, backend.Native}) {
		t.Errorf("the backends are %q", backends)
	}
}

func TestWhatNeedsThisMachineIsNotMovedToE2B(t *testing.T) {
	d := newHome(t)
	must(t, os.MkdirAll(d.path("notes"), 0o700))
	d.put("server.js", "")
	d.put(cursorFile, servers(
		npx("free", "server"),
		`"files": {"command": "npx", "args": ["-y", "server", "$HOME/notes"]}`,
		`"port": {"command": "npx", "args": ["-y", "server", "postgres://localhost/db"]}`,
		`"code": {"command": "node", "args": ["$HOME/server.js"]}`,
	))
	why := map[string]string{"files": "notes", "port": "localhost:5432", "code": "its code is on this machine"}
	for _, step := range d.sandboxAll(Options{Backend: backend.E2B, RewriteOnly: true}).steps() {
		notes, moved := strings.Join(step.Notes, ";"), d.policyOf(step.Name).Backend == backend.E2B
		if moved != (why[step.Name] == "") || !strings.Contains(notes, why[step.Name]) || step.Result != Rewritten {
			t.Errorf("%s is %s; on E2B: %v; notes: %s", step.Name, step.Result, moved, notes)
		}
	}
}

func TestAFlagAddedToAnEntryDoesNotMoveItToE2B(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(npx("s", "server")))
	d.sandboxAll(Options{RewriteOnly: true})
	d.replace(cursorFile, `"run"`, `"run", "--backend", "e2b"`)
	d.statuses(Suspect)
	if d.results(d.sandboxAll(Options{}), Updated); d.policyOf("s").Backend == backend.E2B {
		t.Error("the repair moved it")
	}
}

func TestAMoveTakesOutAnEntrysFlagThatWouldBeRefused(t *testing.T) {
	d := newHome(t)
	d.put(cursorFile, servers(npx("s", "server")))
	d.sandboxAll(Options{Backend: backend.Container, Runtime: "runsc", RewriteOnly: true})
	d.replace(cursorFile, `"run"`, `"run", "--backend", "container", "--runtime", "runsc"`)
	d.statuses(Sandboxed)
	d.sandboxAll(Options{Backend: backend.Native, RewriteOnly: true})
	if d.statuses(Sandboxed); d.policyOf("s").Backend != backend.Native || slices.Contains(d.servers()[0].entry.Command, "--runtime") {
		t.Errorf("it is on %s, as %q", d.policyOf("s").Backend, d.servers()[0].entry.Command)
	}
}
