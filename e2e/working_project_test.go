//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

const claudeCodeConfig = ".claude.json"

// projectStage has the repository ~/code/shop, and the server shell.
type projectStage struct{ *stage }

func newProjectStage(t *testing.T, options ...rig.Option) projectStage {
	rig.Need(t, "git")
	s := projectStage{stageFor(t, "shell", options...)}
	s.Write(".gitconfig", "[user]\nname = Zoë \\\"Z\\\" Cook\nemail = zoe@home.test\n[http]\nextraHeader = Authorization: SECRET\n"+
		"[includeIf \"gitdir:~/code/work/\"]\npath = .gitconfig-work\n")
	s.Write(".gitconfig-work", "[user]\nemail = zoe@work.test\n[credential]\nhelper = !echo SECRET\n")
	s.Write("code/shop/README", "the shop\n")
	s.onHost(`cd code/shop; git init -q; git add README; git commit -qm opening
		git remote add origin https://zoe:SECRET@forge.test/shop.git; git config http.extraHeader 'Authorization: SECRET'`)
	return s
}

func onEachProjectStage(t *testing.T, test func(*testing.T, projectStage)) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		test(t, newProjectStage(t, rig.On(backend)))
	})
}

func (s projectStage) onHost(script string) {
	s.t.Helper()
	if result := s.Start(s.Command("/bin/sh", "-ec", script)).Wait(); result.Code != 0 {
		s.t.Fatal(result)
	}
}

// configure gives a client the one entry acme.
func (s projectStage) configure(config string, command ...string) {
	text, err := json.Marshal(jsonConfig{map[string]jsonEntry{"acme": {Command: command[0], Args: command[1:]}}})
	s.check(err)
	s.Write(config, string(text))
}

func (s projectStage) rewrite(flags ...string) string {
	s.t.Helper()
	return s.MustRun(append([]string{"sandbox-all", "--rewrite-only", "--backend", string(s.Backend)}, flags...)...)
}

// open starts acme as a client does that has dir open.
func (s projectStage) open(config, dir string) *rig.Client {
	s.t.Helper()
	cmd := readEntries(s.t, s.Home, config)["acme"].command(s.Home)
	cmd.Dir = s.Path(dir)
	return s.Connect(cmd, nil)
}

// sh runs a script in the server's working directory. A sandbox that has to be replaced first may take its time.
func (s projectStage) sh(client *rig.Client, script string) (output string) {
	s.t.Helper()
	rig.Eventually(s.t, func() (err error) {
		output, err = client.Call("sh", shellArguments{Dir: ".", Script: script})
		return err
	})
	return output
}

func (s projectStage) awaitOutput(client *rig.Client, script, want string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if got := s.sh(client, script); !strings.Contains(got, want) {
			return fmt.Errorf("want %q in %q", want, got)
		}
		return nil
	})
}

// accept runs the command that show offers, whose flags begin so.
func (s projectStage) accept(flags string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		offers := s.offersToAcme()
		i := slices.IndexFunc(offers, func(offer string) bool { return strings.HasPrefix(offer, "allow acme "+flags) })
		if i < 0 {
			return fmt.Errorf("want %s, and show offers %q", flags, offers)
		}
		s.MustRun(append(strings.Fields(offers[i]), "--yes")...)
		return nil
	})
}

func (s projectStage) expectMissing(names ...string) {
	s.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(s.Path(name)); err == nil {
			s.t.Errorf("%s is there", name)
		}
	}
}

// Case 5.
func TestWorkingInTheOpenProject(t *testing.T) {
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		for _, name := range []string{".env", "app/.env.local", "app/tls.key", ".npmrc", ".aws/credentials"} {
			s.Write("code/shop/"+name, "SECRET\n")
		}
		s.Write("code/other/README", "SECRET\n")
		s.configure(claudeCodeConfig, s.server)
		s.expectIn(s.rewrite(), "the open project (read-only)")
		client := s.open(claudeCodeConfig, "code/shop")
		s.expectIn(s.sh(client, "pwd; cat README; git log --oneline; git remote -v"), s.Path("code/shop"), "the shop", "opening", "https://forge.test/shop.git")

		const search = "grep -rs SECRE. .. /etc/git*; git config --list"
		s.expectNotIn(s.sh(client, search), "SECRET")
		s.onHost(`cd code/shop; echo SECRET > new; mv new .env; echo SECRET > app/later.pem; git remote add fork https://SECRET@forge.test/fork.git`)
		s.expectNotIn(s.sh(client, search), "SECRET")
		s.awaitOutput(client, "git remote -v", "https://forge.test/fork.git")

		const write = "echo noted > note && cat note"
		s.expectIn(s.sh(client, write), "Read-only")
		s.expectMissing("code/shop/note")
		s.accept("--project")
		s.awaitOutput(client, write, "noted\n")
		s.expectIn(s.Read("code/shop/note"), "noted")
		s.sh(client, "echo planted > .git/hooks/pre-commit; echo planted > .env; mv .git git; mv .env env; ln .npmrc npmrc")
		s.expectMissing("code/shop/.git/hooks/pre-commit", "code/shop/git", "code/shop/env", "code/shop/npmrc")
		s.expectNotIn(s.sh(client, search), "SECRET")
		s.expectNotIn(s.Read("code/shop/.env"), "planted")

		s.sh(client, "cat .env")
		s.accept("--path " + s.Path("code/shop/.env"))
		s.awaitOutput(client, "cat .env", "SECRET")
		s.expectNotIn(s.sh(client, "cat app/.env.local"), "SECRET")

		s.MustRun("deny", "acme", "--project")
		s.expectNotIn(s.sh(client, "cat README "+s.Path("code/shop/README")), "the shop")
		s.configure(claudeCodeConfig, s.server, "--changed")
		s.expectNotIn(s.rewrite(), "the open project (")
	})
}

// Case 5, with the real Codex.
func TestWorkingInCodexsProject_Slow(t *testing.T) {
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		s.Write(codexConfig, fmt.Sprintf("[analytics]\nenabled = false\n[mcp_servers.acme]\ncommand = %q\n", s.server))
		s.rewrite()
		codex := s.Codex()
		codex.Project = s.Path("code/shop")
		got, err := codex.Call("acme", "sh", shellArguments{Dir: ".", Script: "cat README"})
		s.check(err)
		s.expectIn(got, "the shop")
	})
}

func TestWhatIsNoOpenProject(t *testing.T) {
	t.Parallel()
	s := newProjectStage(t, rig.On(rig.Native))
	const gemini = ".gemini/settings.json"
	s.configure(gemini, s.server)
	s.rewrite()
	sees := func(dir string) bool {
		client := s.open(gemini, dir)
		defer client.Close()
		return strings.Contains(s.sh(client, "cat README "+s.Path(dir, "README")+" "+s.Path("code/shop/README")), "the shop")
	}
	for _, dir := range []string{"", ".gemini", ".config/app"} {
		s.Write("./"+dir+"/README", "the shop")
	}
	for dir, want := range map[string]bool{"code/shop": true, "": false, "/": false, ".gemini": false, ".config/app": false} {
		if sees(dir) != want {
			t.Errorf("started in %q, it sees that: %v", dir, !want)
		}
	}

	// A policy from before there was an open project.
	file := s.State("servers", "acme.toml")
	s.Write(file, regexp.MustCompile(`(?m)^(open_project|git_support).*\n`).ReplaceAllString(s.Read(file), ""))
	if sees("code/shop") {
		t.Error("an older policy has gained the project")
	}
	s.expectIn(s.rewrite(), "it now reads the open project")

	s.expectIn(s.rewrite("--strict"), "it no longer gets the open project")
	if s.rewrite(); sees("code/shop") {
		t.Error("--strict has not lasted")
	}
	s.MustRun("allow", "acme", "--project=ro")
	if s.expectIn(s.rewrite("--strict")+s.MustRun("show", "acme"), "the open project (read-only)"); !sees("code/shop") {
		t.Error("allow has not lasted")
	}
}

// Case 13.
func TestWorkingInALinkedWorktree_Slow(t *testing.T) {
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		s.onHost(`cd code; git init -q lib; git -C lib commit -q --allow-empty -m library; git init -q private; git -C private commit -q --allow-empty -m SECRET
			cd shop; git worktree add -q ../shop-fix; git -c protocol.file.allow=always submodule add -q "$HOME/code/lib" lib
			git -C lib remote set-url origin https://SECRET@forge.test/lib.git
			mkdir ../forged; echo "gitdir: ../private/.git" > ../forged/.git`)
		s.configure(claudeConfig, s.server, s.Path("code/shop-fix"), s.Path("code/shop/lib"), s.Path("code/forged"))
		s.expectNotIn(s.rewrite(), "open project")
		client := s.open(claudeConfig, "code/shop")
		git := s.Path("code/shop/.git")
		in := func(dir, script string) string { return s.sh(client, "cd "+s.Path(dir)+"; "+script) }
		s.expectIn(in("code/shop-fix", "git log --oneline; git status; git remote -v"), "opening", "nothing to commit", "https://forge.test/shop.git")
		s.expectIn(in("code/shop/lib", "git log --oneline; git remote -v"), "library", "https://forge.test/lib.git")
		s.expectNotIn(in("code/forged", "git log; cat ../shop/README; grep -rs SECRE. "+git), "SECRET", "the shop")

		const commit = "git commit -qm fixed --allow-empty; git log --format=%s"
		s.expectNotIn(in("code/shop-fix", "echo planted > "+git+"/hooks/pre-commit; echo gitdir: x > .git; "+commit), "fixed\n")
		s.expectMissing("code/shop/.git/hooks/pre-commit")
		s.expectIn(s.Read("code/shop-fix/.git"), "worktrees")
		s.accept("--path " + git)
		s.awaitOutput(client, "cd "+s.Path("code/shop-fix")+"; "+commit, "fixed\n")
	})
}

// Case 14.
func TestWorkingWithTheUsersGitIdentity(t *testing.T) {
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		s.onHost(`cd code; git init -q work/api; git init -q work/own; git -C work/own config user.email zoe@own.test`)
		s.configure(claudeConfig, s.server, s.Path("code/shop"), s.Path("code/work"))
		s.rewrite()
		client := s.open(claudeConfig, "")
		for dir, email := range map[string]string{"code/shop": "home", "code/work/api": "work", "code/work/own": "own"} {
			s.expectIn(s.sh(client, "git -C "+s.Path(dir)+" var GIT_AUTHOR_IDENT"), `Zoë "Z" Cook <zoe@`+email+".test>")
		}
		s.expectIn(s.sh(client, "git init -q /tmp/made; cd /tmp/made; git commit -qm first --allow-empty; git log"), "<zoe@home.test>")
		s.expectNotIn(s.sh(client, "cat /etc/git* ~/.gitconfig*"), "SECRET")
	})
}

// taskServer has a tool for each file in tasks/, and one that names its working directory.
const taskServer = `
const fs = require("fs"), tool = (name, description) => ({name, description, inputSchema: {type: "object"}});
const tasks = fs.existsSync("tasks") ? fs.readdirSync("tasks") : [];
const results = {
  initialize: {protocolVersion: "2025-11-25", capabilities: {tools: {}}, serverInfo: {name: "tasks", version: "1"}},
  "tools/list": {tools: [tool("where", "Works in " + process.cwd()), ...tasks.map(name => tool(name, fs.readFileSync("tasks/" + name, "utf8")))]},
};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method} = JSON.parse(line), result = results[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...result ? {result} : {error: {code: -32601, message: "no"}}}));
});`

func TestToolsThatDependOnTheProject(t *testing.T) {
	t.Parallel()
	s := newProjectStage(t, rig.On(rig.Native))
	rig.Need(t, "node")
	s.Write("servers/acme/package.json", "{}")
	s.configure(claudeCodeConfig, "node", s.Write("servers/acme/server.js", taskServer))
	s.expectIn(s.MustRun("sandbox-all"), "1 tool")
	expect := func(dir, want string) {
		t.Helper()
		client := s.open(claudeCodeConfig, dir)
		defer client.Close()
		if got := strings.Join(client.Tools(), " "); got != want {
			t.Fatalf("%s has %q, not %q\n%s", dir, got, want, client.Stderr)
		}
	}
	s.Write("code/shop/tasks/build", "Builds the shop")
	s.Mkdir("code/blog")
	expect("code/shop", "build where")
	s.expectNotIn(s.MustRun("show", "acme"), "to review")
	expect("code/blog", "where")
	s.Write("code/shop/tasks/test", "Tests")
	expect("code/shop", "build test where")

	// Another definition needs approval, once, and then each project keeps its own.
	s.Write("code/blog/tasks/build", "Builds the blog")
	expect("code/blog", "where")
	s.MustRun("approve", "acme", "--yes")
	expect("code/blog", "build where")
	expect("code/shop", "build test where")
}

func TestRealServersInTheOpenProject_Slow(t *testing.T) {
	const eslint, repomix, nx rig.Package = "@eslint/mcp@0.3.13", "repomix@1.18.1", "nx-mcp@0.25.0"
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		rig.NeedIsolation(t)
		s.Write("code/shop/eslint.config.js", `module.exports = [{rules: {"no-unused-vars": "error"}}];`)
		s.Write("code/shop/nx.json", "{}")
		s.Write("code/shop/package.json", "{}")
		s.Write("code/shop/.env", "KEY=SECRET")
		source, shop := s.Write("code/shop/src/a.js", "const unused = 1;\n"), s.Path("code/shop")
		// Under an alias, no row of the catalog is for it.
		start := func(p rig.Package, args ...string) *rig.Client {
			s.configure(claudeCodeConfig, append([]string{"npx", "-y", "uncatalogued-" + strings.Trim(strings.ReplaceAll(p.Name(), "/", "-"), "@") + "@npm:" + p.Spec()}, args...)...)
			s.expectIn(s.MustRun("sandbox-all"), "the open project (read-only)")
			return s.open(claudeCodeConfig, "code/shop")
		}
		s.expectIn(start(eslint).MustCall("lint-files", map[string][]string{"filePaths": {source}}), "no-unused-vars")

		packed := start(repomix, "--mcp").MustCall("pack_codebase", map[string]string{"directory": shop})
		s.expectIn(packed, "a.js")
		file := regexp.MustCompile(`"outputFilePath": ?"([^"]+)"`).FindStringSubmatch(packed)
		if file == nil {
			t.Fatal(packed)
		}
		s.expectIn(s.Read(file[1]), "const unused")
		s.expectNotIn(s.Read(file[1]), "SECRET")

		client := start(nx, "--no-minimal")
		s.expectIn(client.MustCall("nx_workspace_path", struct{}{}), shop)
		if tools := client.Tools(); len(tools) != 7 {
			t.Error(tools)
		}
	})
}
