//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// homeServer evaluates JavaScript. It answers with an error's code, as a server may swallow one.
const homeServer = `
const fs = require("fs"), os = require("os"), path = require("path"), home = name => path.join(os.homedir(), name);
const read = name => fs.readFileSync(name, "utf8"), write = (name, text) => (fs.writeFileSync(name, text), "written");
const run = code => { try { return String(eval(code)) } catch (e) { return e.code || String(e) } };
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line), answer = rest => console.log(JSON.stringify({jsonrpc: "2.0", id, ...rest}));
  if (method == "initialize") answer({result: {protocolVersion: params.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "acme", version: "1"}}});
  else if (method == "tools/list") answer({result: {tools: [{name: "eval", inputSchema: {type: "object"}}]}});
  else if (method == "tools/call") answer({result: {content: [{type: "text", text: "<" + run(params.arguments.code) + ">"}]}});
  else if (id !== undefined) answer({error: {code: -32601, message: "no such method"}});
});
`

// homeStage has homeServer in ~/servers/acme, as Cursor's server acme.
type homeStage struct {
	*stage
	client *rig.Client
}

func onHomeStages(t *testing.T, tiers []rig.Tier, test func(*testing.T, *homeStage)) {
	t.Parallel()
	for _, tier := range tiers {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			home := rig.NewHome(t, rig.OnTier(tier), rig.As(rig.Ordinary(t)))
			home.Write("servers/acme/package.json", "{}")
			test(t, &homeStage{stage: &stage{home, t, home.Write("servers/acme/server.js", homeServer)}})
		})
	}
}

func allTiers() []rig.Tier   { return []rig.Tier{rig.Namespaces, rig.Docker, rig.GVisor, rig.Podman} }
func plainTiers() []rig.Tier { return []rig.Tier{rig.Namespaces, rig.Docker} }

func (s *homeStage) configure(env map[string]string, command string, args ...string) {
	config, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"acme": map[string]any{"command": command, "args": args, "env": env}}})
	s.check(err)
	s.Write(cursorConfig, string(config))
}

func (s *homeStage) sandbox(env map[string]string, args ...string) {
	s.t.Helper()
	s.configure(env, "node", append([]string{s.server}, args...)...)
	s.MustRun("sandbox-all", "--rewrite-only", "--backend", string(s.Backend))
}

// restart ends the server, if it runs, and starts it as its client does.
func (s *homeStage) restart() {
	s.t.Helper()
	if s.client != nil {
		s.client.Close()
	}
	s.client = connectEntry(s.t, s.Home, cursorConfig, "acme")
}

func (s *homeStage) eval(code string) (answer string) {
	s.t.Helper()
	rig.Eventually(s.t, func() (err error) {
		answer, err = s.client.Call("eval", map[string]string{"code": code})
		return err
	})
	return answer
}

func (s *homeStage) expect(code, want string) {
	s.t.Helper()
	s.expectIn(code+" gave "+s.eval(code), " gave <"+want+">")
}

func (s *homeStage) expectMissing(name string) {
	s.t.Helper()
	if _, err := os.Lstat(s.Path(name)); err == nil {
		s.t.Errorf("%s is there", name)
	}
}

// Cases 1 and 2.
func TestHomeIsTheUsersPathWithEachShareInItsPlace_Slow(t *testing.T) {
	onHomeStages(t, allTiers(), func(t *testing.T, s *homeStage) {
		s.Write("notes/todo.txt", "milk")
		s.Write(".config/foo/settings", "dark")
		s.Write(".config/other/settings", "not its own")
		s.Write("Documents/tasks.json", "the user's")
		s.Write("Accounts/ledger.csv", "")
		s.sandbox(nil, "~/notes")
		s.MustRun("allow", "acme", "--path", s.Path(".config/foo"), "--yes")
		s.restart()
		s.expect(`[os.homedir(), os.userInfo().homedir]`, s.Dir+","+s.Dir)
		s.expect(`read(home("notes/todo.txt")) + read(home(".config/foo/settings"))`, "milkdark")
		s.expect(`write(home("notes/new.txt"), "eggs")`, "written")
		s.expectIn(s.Read("notes/new.txt"), "eggs")

		s.expect(`read(home(".config/other/settings"))`, "ENOENT")
		s.expect(`fs.readdirSync(home("")).includes("Accounts")`, "false")
		s.expect(`write(home(".config/own"), "a") + write(home(".own"), "b")`, "writtenwritten")
		s.expect(`read("/sandbox/home/.config/own") + read("/sandbox/home/.own")`, "ab")
		s.expectMissing(".own")

		// What would pass for the user's file cannot be written.
		const save = `(name => { fs.mkdirSync(path.dirname(home(name)), {recursive: true}); return write(home(name), "lost") })`
		s.expectNotIn(s.eval(save+`("Documents/tasks.json")`)+s.eval(save+`("servers/other/data")`), "<written>")
		if s.Tier != rig.GVisor {
			s.expectNotIn(s.eval(save+`("Accounts/ledger.csv")`), "<written>")
		}

		// A share cannot be moved from where its rules hold, by either name of the home.
		for _, top := range []string{s.Dir, "/sandbox/home"} {
			for _, name := range []string{".config", "servers", "notes"} {
				s.expectNotIn(s.eval(`fs.renameSync("`+top+"/"+name+`", "`+top+`/.moved")`), "<undefined>")
			}
		}

		s.MustRun("deny", "acme", "--path", s.Path("notes"))
		s.restart()
		s.expect(`read(home(".own"))`, "b")
		s.expectNotIn(s.eval(save+`("notes/new.txt")`), "<written>")
	})
}

func TestHomeLinkThatAServerLeftLeadsNoMountAstray_Slow(t *testing.T) {
	onHomeStages(t, allTiers(), func(t *testing.T, s *homeStage) {
		s.Mkdir("a")
		s.sandbox(nil, "~/a")
		s.restart()
		s.expect(`[".config", ".later", ".rc"].map(name => fs.symlinkSync(home("a/" + name + "-target"), home(name))).length`, "3")
		s.Write(".config/foo/settings", "1")
		s.Write(".later/file", "2")
		s.Write(".rc", "3")
		const readAll = `[".config/foo/settings", ".later/file", ".rc"].map(name => read(home(name)))`

		// The first sandbox runs on, with no hold on the names that the second needs.
		other := s.Command(s.CLI, "run", "--name", "acme", "--", "node", s.server, "~/a")
		first := s.client
		s.expect(`write(home(".own"), "kept") && fs.readdirSync(home("a")).length`, "0")
		s.MustRun("allow", "acme", "--path", s.Path(".config/foo"), "--path", s.Path(".later"), "--path", s.Path(".rc"), "--yes")
		s.client = s.Connect(other, nil)
		s.expect(readAll, "1,2,3")
		s.expect(`read(home(".own"))`, "kept")

		first.Close()
		s.restart()
		s.expect(readAll, "1,2,3")
		s.expect(`write(home(".new"), "")`, "written")
		if made, _ := filepath.Glob(s.Path("a/*")); len(made) > 0 {
			t.Errorf("the links led to %v", made)
		}
	})
}

func TestHomeThatIsSharedWholeTakesNoFileThatGoesNowhere(t *testing.T) {
	onHomeStages(t, []rig.Tier{rig.Namespaces, rig.GVisor}, func(t *testing.T, s *homeStage) {
		s.Write("notes/todo.txt", "milk")
		s.Write(".bashrc", "")
		s.sandbox(nil, "~")
		s.restart()
		s.expect(`read(home("notes/todo.txt"))`, "milk")
		s.expect(`write(home("new.txt"), "")`, "EROFS")
		s.expect(`write(home(".bashrc"), "")`, "EROFS")
		s.expect(`fs.mkdirSync(home(".cache/acme"), {recursive: true}), write(home(".cache/acme/a"), "")`, "written")
	})
}

// Case 3. gVisor hands no call to the guest, so there it fails as between two disks.
func TestHomeRenameBetweenShares(t *testing.T) {
	onHomeStages(t, []rig.Tier{rig.Namespaces, rig.Docker, rig.Podman}, func(t *testing.T, s *homeStage) {
		before, err := os.Stat(s.Write("inbox/a.txt", "a"))
		s.check(err)
		s.Write("inbox/folder/b.txt", "b")
		s.Write("inbox/app/.env", "key")
		s.Write("archive/full/c.txt", "c")
		s.sandbox(nil, "~/inbox", "~/archive")
		s.MustRun("deny", "acme", "--path", "**/.env")
		s.restart()
		move := func(from, to, want string) {
			t.Helper()
			s.expect(`fs.renameSync(home("`+from+`"), home("`+to+`"))`, want)
		}
		move("inbox/a.txt", "archive/a.txt", "undefined")
		if after, err := os.Stat(s.Path("archive/a.txt")); err != nil || !os.SameFile(before, after) {
			t.Errorf("archive/a.txt is not the file that was in inbox: %v", err)
		}
		s.expectMissing("inbox/a.txt")
		move("inbox/folder", "archive/full", "ENOTEMPTY")
		move("inbox/folder", "archive/folder", "undefined")
		move("inbox/absent", "archive/absent", "ENOENT")
		s.expect(`write(os.tmpdir() + "/draft", "d"), fs.renameSync(os.tmpdir() + "/draft", home("archive/d.txt"))`, "undefined")
		s.expectIn(s.Read("archive/folder/b.txt")+s.Read("archive/d.txt"), "bd")

		// Nothing gets round a rule that way.
		move("inbox/app/.env", "archive/plain", "EROFS")
		move("inbox/app", ".app", "EXDEV")
		move("archive/a.txt", "inbox/.envrc", "EROFS")
		move("archive/a.txt", "servers/acme/server.js", "EROFS")
		move("servers/acme/package.json", "archive/package.json", "EROFS")

		// Nor does a file of the user's keep a name in the private home, which would outlast a denial.
		move("archive/a.txt", ".a", "undefined")
		s.expect(`fs.linkSync(home(".a"), home(".second"))`, "undefined")
		move(".a", "archive/a.txt", "EXDEV")
		s.expect(`fs.unlinkSync(home(".second")), globalThis.held = "/proc/" + process.pid + "/fd/" + fs.openSync(home(".a")), 0`, "0")
		move(".a", "archive/a.txt", "undefined")
		s.expect(`require("child_process").spawnSync("ln", ["-L", held, home(".second")]).status + " " + fs.statSync(home("archive/a.txt")).nlink`, "1 1")
	})
}

// Case 7.
func TestHomeTemporaryFileHasTheSamePathForTheClient_Slow(t *testing.T) {
	onHomeStages(t, allTiers(), func(t *testing.T, s *homeStage) {
		old, longAgo := s.Write(s.State("tmp", "old", "chart.svg"), ""), time.Now().AddDate(0, 0, -4)
		s.check(os.Chtimes(filepath.Dir(old), longAgo, longAgo))
		s.sandbox(nil)
		s.restart()
		path, _, _ := strings.Cut(s.eval(`(name => (write(name, "svg"), name))(path.join(os.tmpdir(), "chart.svg"))`)[1:], ">")
		s.expectIn(s.Read(path), "svg")
		s.client.Close()
		s.expectIn(s.Read(path), "svg")
		s.expectMissing(old)
	})
}

// Case 12.
func TestHomeTokenFileIsRefreshedByRename_Slow(t *testing.T) {
	onHomeStages(t, allTiers(), func(t *testing.T, s *homeStage) {
		s.Write("acme/diary.txt", "")
		s.sandbox(map[string]string{"TOKEN_FILE": s.Write("acme/token.json", "a long old token")})
		if s.Tier == rig.GVisor {
			s.MustRun("allow", "acme", "--path", s.Path("acme"))
		}
		s.restart()
		s.expect(`(file => (write(file + ".tmp", "new"), fs.statSync(file + ".tmp"), fs.renameSync(file + ".tmp", file), fs.existsSync(file + ".tmp")))(process.env.TOKEN_FILE)`, "false")
		s.expectIn("<"+s.Read("acme/token.json")+">", "<new>")
		s.restart()
		s.expect(`read(process.env.TOKEN_FILE)`, "new")
		if s.Tier != rig.GVisor {
			s.expect(`read(home("acme/diary.txt"))`, "ENOENT")
			s.expect(`write(home("acme/other.txt"), "")`, "EROFS")
		}
	})
}

// Case 10.
func TestHomeImageWritesInItsWorkingDirectory_Slow(t *testing.T) {
	ref := serverImage(t, uniqueName(), pythonServer)
	onHomeStages(t, []rig.Tier{rig.Docker, rig.GVisor}, func(t *testing.T, s *homeStage) {
		// With a folder of the user's, it runs as the user, and not as the owner of /app.
		for _, options := range [][]string{nil, {"-v", s.Mkdir("notes") + ":/notes"}} {
			server := runCommand(t, s.Home, slices.Concat([]string{"--", "docker", "run", "-i", "--rm"}, options, []string{ref})...)
			server.expect("os.path.exists('state.db'), open('state.db', 'w').write('rows')", "(False, 4)")
			server.expect("os.access('/usr', os.W_OK)", "False")
			if options == nil {
				server.eval("open('server.py', 'w').write('raise SystemExit')") // which the next start must not run
			}
			server.Close()
		}
		s.WaitClean()
	})
}

// keepsLogs is what a server does at its start.
const keepsLogs = `
fs.mkdirSync(path.join(__dirname, "logs"), {recursive: true});
fs.appendFileSync(path.join(__dirname, "logs", "server.log"), "started;");
`

// Case 11.
func TestHomeLogsBesideTheCodeLeaveTheCodeAlone_Slow(t *testing.T) {
	onHomeStages(t, allTiers(), func(t *testing.T, s *homeStage) {
		s.Write(s.server, homeServer+keepsLogs)
		s.Write("servers/acme/log.js", "")
		s.sandbox(nil)
		for range 2 {
			s.restart()
			s.expect(`process.chdir(__dirname)`, "undefined")
		}
		s.expectIn(s.Read("servers/acme/logs/server.log"), "started;started;")
		refused := []string{
			`write("server.js", "")`, `write("log.js", "")`, `write("package.json", "")`, `write("index.js", "")`, `write("log", "")`,
			`fs.mkdirSync("node_modules")`, `fs.unlinkSync("log.js")`, `fs.chmodSync("log.js", 0o777)`, `fs.renameSync("logs/server.log", "log.js")`,
			`fs.renameSync("log.js", "logs/old.log")`, `fs.linkSync("log.js", "logs/second.log")`,
		}
		if s.Tier != rig.GVisor {
			s.expect(`write("debug.log", ""), fs.renameSync("logs/server.log", "logs/server.log.1")`, "undefined")
			refused = append(refused, `write("logs/index.js", "")`, `write("logs/package.json", "")`, `write("a.log.js", "")`, `fs.symlinkSync("../log.js", "logs/link.log")`)
		}
		for _, code := range refused {
			if got := s.eval(code); !strings.Contains(got, "<EROFS>") && !strings.Contains(got, "<EXDEV>") {
				t.Errorf("%s gave %s", code, got)
			}
		}
		if s.Tier == rig.GVisor {
			return
		}

		// Data beside the code, or under a new name in the home, is not the user's unless they say so.
		s.restart()
		tasks := s.Write("servers/acme/tasks.json", "[]")
		const save = `try { write(__dirname + "/tasks.json", "[1]") } catch {}; "saved"`
		s.expectIn(s.eval(save), "<saved>", "refused "+tasks)
		s.expectIn(s.eval(`write(home("report.txt"), "")`), "<written>", s.State("homes", "acme"))
		s.expectIn(s.MustRun("show", "acme"), "allow acme --path "+tasks+"\n")
		s.MustRun("allow", "acme", "--path", tasks)
		s.restart()
		s.expectNotIn(s.eval(save), "refused")
		s.expectIn(s.Read(tasks), "[1]")
	})
}

// Case 4a.
func TestHomeHasTheDataThatIsNamedAfterItsPackage_Slow(t *testing.T) {
	onHomeStages(t, plainTiers(), func(t *testing.T, s *homeStage) {
		s.Write(".npmrc", "registry="+markedRegistry(t, "", "")+"\naudit=false\nupdate-notifier=false\n")
		s.Write(".acme-notes/data.txt", "old notes")
		s.Write(".config/acme-notes/account.json", `{"access_token": "made up"}`)
		s.configure(nil, "npx", "-y", "acme-notes")
		told := s.MustRun("sandbox-all", "--rewrite-only", "--backend", string(s.Backend))
		offer := []string{"allow", "acme", "--path", s.Path(".config/acme-notes")}
		s.expectIn(told, "copied its data from "+s.Path(".acme-notes"), "mcp-sandbox "+strings.Join(offer, " "))
		s.Write(".acme-notes/later.json", `{"password": "made up"}`)

		const readAll = `[".acme-notes/data.txt", ".acme-notes/later.json", ".config/acme-notes/account.json"].map(name => {
			try { return require("fs").readFileSync(require("os").homedir() + "/" + name, "utf8") } catch (e) { return e.code } }).join()`
		s.restart()
		s.expectIn(s.eval(readAll), "old notes,ENOENT,ENOENT", "refused "+s.Path(".acme-notes/later.json"))
		s.MustRun(append(offer, "--yes")...)
		s.restart()
		s.expectIn(s.eval(readAll), "old notes,ENOENT,", "access_token")
	})
}

func TestHomeKeepsTheLoginThatAServerHadWithNoSandbox_Slow(t *testing.T) {
	onHomeStages(t, []rig.Tier{rig.Namespaces}, func(t *testing.T, s *homeStage) {
		const login, read = ".config/acme-mcp/tokens.json", `try {
			require("fs").readFileSync(require("os").homedir() + "/.config/acme-mcp/tokens.json", "utf8") } catch (e) { e.code }`
		s.Write(".npmrc", "registry="+markedRegistry(t, "", "")+"\naudit=false\nupdate-notifier=false\n")
		s.Write(login, "first")
		sandboxAnew := func(flags ...string) string {
			s.check(os.RemoveAll(s.State("servers")))
			s.configure(nil, "npx", "-y", "acme-mcp")
			return s.MustRun(append([]string{"sandbox-all", "--rewrite-only"}, flags...)...)
		}
		offer, copied := "allow acme --path "+filepath.Dir(s.Path(login)), s.State("homes", "acme", login)

		t.Log("a package that has never run here gets none, nor does any with --strict or by add")
		s.expectIn(sandboxAnew(), offer)
		s.Connect(s.Command(rig.Need(t, "npx"), "-y", "acme-mcp"), nil).Close()
		s.expectIn(sandboxAnew("--strict"), offer)
		s.check(os.Remove(s.Path(cursorConfig)))
		s.check(os.RemoveAll(s.State("servers")))
		s.expectIn(s.MustRun("add", "acme", "--client", "cursor", "--rewrite-only", "--", "npx", "-y", "acme-mcp"), offer)
		s.expectMissing(copied)

		s.expectIn(sandboxAnew(), "seem to be credentials, which it could read until now: "+s.Path(login))
		s.expectIn(s.MustRun("show", "acme"), "~/.config/acme-mcp (with its credentials)")
		s.restart()
		s.expectIn(s.eval(read), "first")

		t.Log("a later login stays outside, and is offered")
		s.Write(login, "second")
		s.expectNotIn(s.MustRun("sandbox-all", "--rewrite-only"), "not granted")
		s.restart()
		s.expectIn(s.eval(read), "first", "refused "+s.Path(login))

		t.Log("deny takes the copy from a running server, with what that has added")
		refreshed := s.Write(filepath.Join(filepath.Dir(copied), "state"), "refreshed")
		s.expectNotIn(s.MustRun("deny", "acme", "--path", filepath.Dir(s.Path(login))), "a copy")
		s.expectIn(s.eval(read), "ENOENT")
		s.expectMissing(copied)
		s.expectMissing(refreshed)
		if kept, _ := filepath.Glob(s.State("backups", "data", "*", ".config", "acme-mcp", "*")); len(kept) != 2 {
			t.Errorf("the backups have %q", kept)
		}
		s.MustRun(append(strings.Fields(offer), "--yes")...)
		s.restart()
		s.expectIn(s.eval(read), "second")
	})
}

// Case 7, with a real server.
func TestHomeRepomixNamesAFileThatTheClientCanOpen_Slow(t *testing.T) {
	const repomix rig.Package = "repomix@1.18.1"
	onHomeStages(t, plainTiers(), func(t *testing.T, s *homeStage) {
		s.Write("code/app/a.js", "const packedByRepomix = 1\n")
		s.configure(nil, "npx", "-y", repomix.Spec(), "--mcp")
		s.MustRun("sandbox-all", "--backend", string(s.Backend))
		s.MustRun("allow", "acme", "--path", s.Path("code/app")+":ro")
		s.restart()
		answer := s.client.MustCall("pack_codebase", map[string]string{"directory": s.Path("code/app")})
		packed := regexp.MustCompile(`/[^\s"]+/repomix-output\.\w+`).FindString(answer)
		if packed == "" {
			t.Fatalf("it names no file: %s", answer)
		}
		s.expectIn(s.Read(packed), "packedByRepomix")
	})
}
