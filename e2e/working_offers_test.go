//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

func TestWorkingAPortThatIsOnlyInTheLogIsOffered_Slow(t *testing.T) {
	onEachNetworkStage(t, func(t *testing.T, s *stage) {
		port := 20000 + rand.IntN(10000) // below those that the kernel picks
		client := s.sandboxAsAcme(s.diallerEntry(fmt.Sprintf(`
			listen: () => new Promise(done => require('http').createServer((_, w) => w.end('own page')).listen(%d, function () {
				console.error('listening on port ' + this.address().port + ', and not on localhost:1999');
				done('no news');
			})),
			news: async () => 'no news',
		`, port)))
		said := client.MustCall("run", errand("listen"))
		eventuallyTrue(t, "a note", func() bool {
			said += client.MustCall("run", errand("news"))
			return strings.Contains(said, fmt.Sprint("refused connections to its port ", port))
		})
		s.expectNotIn(client.MustCall("run", errand("news")), "refused")
		s.takeOfferToAcme(fmt.Sprint("allow acme --listen ", port))
		eventuallyTrue(t, "an open port", func() bool { page, _ := pageAt(fmt.Sprint("http://localhost:", port)); return page == "own page" })
	})
}

func TestWorkingAProgramThatTheImageLacksIsNamedAndTheOfferedMoveGivesIt(t *testing.T) {
	t.Parallel()
	s := newProjectStage(t, rig.On(rig.Container))
	rig.Need(t, "make")
	s.configure(claudeCodeConfig, s.server)
	s.MustRun("sandbox-all")
	client := s.open(claudeCodeConfig, "code/shop")
	s.expectNotIn(s.sh(client, "absent; echo failed"), "refused")
	answer := s.sh(client, "make --version; echo failed")
	s.expectIn(answer, "refused this machine's make")
	s.expectNotIn(answer, "--backend")
	s.takeOfferToAcme("sandbox-all --backend native acme")
	s.awaitOutput(client, "make --version", "GNU Make")
	s.expectNotIn(s.MustRun("show", "acme"), "Refused")
}

func TestWorkingANodeServerInAnImageHasPythonAndIsToldOfALibrary(t *testing.T) {
	t.Parallel()
	s := &stage{Home: rig.NewHome(t, rig.On(rig.Container)), t: t}
	client := s.sandboxAsAcme(s.diallerEntry(`
		python: async () => String(require('child_process').execSync('command -v python; PATH=/usr/bin:${PATH##*:} python -c "print(6 * 7)"')),
		library: async () => String(require('child_process').execSync('python -c "import ctypes; ctypes.CDLL(\'libgtk-3.so.0\')"')),`))
	answer := client.MustCall("run", errand("python"))
	s.expectIn(answer, "/usr/local/bin/python", "42") // the image's own counts, and is not needed
	s.errandFails(client, "run", "library")
	s.expectIn(s.MustRun("show", "acme"), "this machine's libgtk-3.so.0", "sandbox-all --backend native acme")
}

func TestWorkingAProgramOnTheUsersPathIsOffered(t *testing.T) {
	t.Parallel()
	s := newProjectStage(t, rig.On(rig.Native))
	program := s.Write(".local/bin/stir", "#!/bin/sh\necho stirred\n")
	s.check(os.Chmod(program, 0o755))
	s.check(os.Symlink("/bin/echo", s.Path(".local/bin/say")))
	shim := writeProgram(t, s.Home, ".asdf/shims/whisk", "#!/bin/sh\nexec asdf exec whisk\n")
	writeProgram(t, s.Home, ".asdf/installs/whisk/1.0/bin/whisk", "#!/bin/sh\necho whisked\n")
	s.Env = append(s.Env, "PATH="+s.Path(".asdf/shims")+":"+s.Path(".local/bin")+":/usr/bin:/bin")
	s.configure(claudeCodeConfig, s.server)
	s.MustRun("sandbox-all")
	client := s.open(claudeCodeConfig, "code/shop")
	s.expectIn(s.sh(client, "stir; absent; echo failed"), "refused "+program)
	s.takeOfferToAcme("allow acme --path " + program + ":ro")
	s.awaitOutput(client, "stir", "stirred")
	s.expectIn(s.sh(client, "mcp-sandbox"), "not found")
	s.expectIn(s.sh(client, "say a link to the system | tr a-z A-Z"), "A LINK")
	s.expectIn(s.sh(client, "whisk; echo failed"), "refused "+shim)
	s.accept("--path " + shim + ":ro")
	s.awaitOutput(client, "whisk", "whisked")

	t.Log("a program that has to be signed in comes with its login")
	az := writeProgram(t, s.Home, ".local/bin/az", "#!/bin/sh\ncat ~/.azure/token\n")
	s.Write(".azure/token", "signed in")
	const signIn = "az 2>/dev/null; echo; echo If that failed, run az login"
	s.expectIn(s.sh(client, signIn), "refused "+az)
	s.accept("--path " + s.Path(".azure") + " --path " + az + ":ro")
	s.awaitOutput(client, signIn, "signed in")
	s.expectNotIn(s.sh(client, signIn), "refused")
}

func TestWorkingInAProjectTakesOneCommandForEachNeed_Slow(t *testing.T) {
	onEachProjectStage(t, func(t *testing.T, s projectStage) {
		env := s.Write("code/shop/.env", "KEY=SECRET\n")
		s.Write("code/shop/load", "cat .env\n")
		s.configure(claudeCodeConfig, s.server)
		s.rewrite()
		client := s.open(claudeCodeConfig, "code/shop")

		t.Log("an env file that is loaded in passing is named once, and then only to a call that asks for it")
		s.expectIn(s.sh(client, "sh load"), "refused "+env)
		s.expectNotIn(s.sh(client, "sh load"), "refused")
		s.expectIn(s.sh(client, "cat .env"), "refused "+env)
		s.accept("--path " + env + ":ro")
		s.awaitOutput(client, "sh load", "SECRET")

		t.Log("a lock in .git comes before the write to the project")
		const write = "mkdir .git/lock && echo noted > note && cat note"
		s.sh(client, write)
		s.accept("--project --path " + s.Path("code/shop/.git"))
		s.awaitOutput(client, write, "noted\n")
	})
}

func TestWorkingAServerThatNeedsAProjectToStartIsExplained(t *testing.T) {
	t.Parallel()
	s := newProjectStage(t, rig.On(rig.Native))
	entry := s.diallerEntry("readme: require('fs').readFileSync(process.cwd() + '/README')")
	s.configure(claudeCodeConfig, entry.Command, entry.Args[0])
	s.expectIn(s.MustRun("sandbox-all"), "not checked", "started in an empty folder")
	s.expectIn(strings.Join(s.open(claudeCodeConfig, "code/shop").Tools(), " "), "run")
	s.MustRun("deny", "acme", "--project")
	s.expectNotIn(s.Run("sandbox-all").Stdout, "started in an empty folder")
}
