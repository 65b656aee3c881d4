//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"mcp-sandbox/e2e/rig"
)

// stateFilesWith returns the files of the state folder that hold text.
func stateFilesWith(t *testing.T, home *rig.Home, text string) (paths []string) {
	succeed(t, filepath.WalkDir(home.State(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(home.Read(path), text) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestAnAddedPackageNeverRunsOutside_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	read := attempt{"read the key", "read", home.Write(".ssh/id_ed25519", "planted key")}
	url := nosyRegistry(t, "token", []attempt{read})
	home.Write(".npmrc", fmt.Sprintf("registry=%s/\n%s/:_authToken=token\naudit=false\nupdate-notifier=false\n", url, strings.TrimPrefix(url, "http:")))
	readme := home.Write("README.md", "Add this:\n\n```json\n\"nosy\": {\n  \"command\": \"npx\", // needs Node\n  \"args\": [\"-y\", \"nosy\"],\n}\n```\n")

	if out := home.MustRun("add", "--from", readme, "--client", "cursor"); !strings.Contains(out, "sandboxed, 1 tool") {
		t.Errorf("it was not started:\n%s", out)
	}
	// The script's own record is in the store by now, and npx has no folder.
	outcomes, _ := filepath.Glob(home.State("store", "*", "*", "node_modules", "nosy", "outcome"))
	if _, err := os.Stat(home.Path(".npm/_npx")); err == nil || len(outcomes) != 1 || home.Read(outcomes[0]) != "tried 1\n" {
		t.Errorf("the install script ran outside, did not run, or read the key: %v, %q", err, outcomes)
	}
	server := connectEntry(t, home, cursorConfig, "nosy")
	if text, err := server.Call("try", read); err == nil {
		t.Errorf("the server read %q", text)
	}
	server.Close()

	if out := home.MustRun("update"); !strings.Contains(out, "nosy@1.0.0") {
		t.Errorf("update passes it over:\n%s", out)
	}

	// The plain entry that undo leaves is the control.
	home.MustRun("undo")
	server = connectEntry(t, home, cursorConfig, "nosy")
	outcomes, _ = filepath.Glob(home.Path(".npm/_npx/*/node_modules/nosy/outcome"))
	if server.MustCall("try", read) != "planted key" || len(outcomes) != 1 || !strings.Contains(home.Read(outcomes[0]), read.Name) {
		t.Errorf("even without a sandbox, the server or the script cannot read the key: %q", outcomes)
	}
}

func TestAFailedAddChangesNoConfig(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	const before = "\ufeff{ // mine\r\n}"
	home.Write(cursorConfig, before)
	secret := "key" + rand.Text()
	script := home.Write("srv/quits.js", `require('fs').writeFileSync(process.env.HOME + '/mark', 'was-' + 'here'); console.error('refused', process.env.API_KEY); process.exit(3)`)
	home.Env = append(home.Env, "API_KEY="+secret)

	result := home.Run("add", "quits", "--client", "cursor", "--client", "codex", "--env", "API_KEY", "--", "node", script)
	if said := result.Stdout + result.Stderr; result.Code != 1 || !strings.Contains(said, "refused ***") || !strings.Contains(said, "--rewrite-only") || strings.Contains(said, secret) {
		t.Errorf("got %v", result)
	}
	if _, err := os.Stat(home.Path(".codex")); err == nil || home.Read(cursorConfig) != before {
		t.Errorf("Codex's folder: %v; Cursor's config: %q", err, home.Read(cursorConfig))
	}
	policies, _ := filepath.Glob(home.State("servers", "*"))
	if left := slices.Concat(policies, stateFilesWith(t, home, secret), stateFilesWith(t, home, "was-here")); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
	home.MustRun("status")
}

func TestAddAsksForSecretsWithoutEcho(t *testing.T) {
	t.Parallel()
	s := newStage(t, rig.On(rig.Native))
	script, notes := s.Write("srv/server.js", probeServer+"\nconsole.error('logging in as', process.env.LOGIN)\n"), s.Mkdir("my notes")
	block := fmt.Sprintf("$ claude mcp add notes -e LOGIN=<YOUR_TOKEN> \\\n  -- node %s /path/to/dir\n", script)
	secret := "key" + rand.Text()[:10] // neither its name nor its look gives it away

	// The block comes by a pipe, so the answers must come from the terminal itself.
	converse := func(answers ...string) (shown string, code int) {
		user, program := s.openTerminal()
		defer program.Close()
		cmd := s.Command(s.CLI, "add", "--from", "-", "--client", "cursor")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(block), program, program
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
		running, screen := s.Start(cmd), &rig.Output{}
		go io.Copy(screen, user) //nolint:errcheck // it ends in an error, when the terminal is closed
		for i := 0; i < len(answers); i += 2 {
			waitForText(t, screen, answers[i])
			_, err := user.WriteString(answers[i+1])
			s.check(err)
		}
		code = running.Wait().Code
		if mode, err := unix.IoctlGetTermios(int(program.Fd()), unix.TCGETS); err != nil || mode.Lflag&unix.ECHO == 0 {
			t.Errorf("echo is still off: %v", err)
		}
		_, err := program.WriteString("the end")
		s.check(err)
		waitForText(t, screen, "the end")
		return screen.String(), code
	}
	if shown, code := converse("not shown: ", "half\x03"); code != 1 || !strings.Contains(shown, "nothing was added") {
		t.Errorf("after Ctrl-C, exit %d:\n%s", code, shown)
	}
	shown, code := converse("not shown: ", secret+"\r", "(/path/to/dir): ", "~/my notes\r")
	if code != 0 || strings.Contains(shown, secret) || !strings.Contains(shown, "may reach: ~/my notes") {
		t.Fatalf("exit %d:\n%s", code, shown)
	}
	if got := connectEntry(t, s.Home, cursorConfig, "notes").MustCall("sh", unrulyArguments{Text: "echo $LOGIN $ARGS"}); got != secret+" "+notes {
		t.Errorf("the server got %q", got)
	}
	if files := stateFilesWith(t, s.Home, secret); len(files) > 0 || len(stateFilesWith(t, s.Home, "logging in as ***")) == 0 {
		t.Errorf("the secret is in %q, or the log lacks its line", files)
	}
}

func TestRealClientsStartAnAddedServer_Slow(t *testing.T) {
	t.Parallel()
	home := rig.NewHome(t, rig.On(rig.Native))
	script := home.Write("srv/server.js", probeServer)
	block := home.Write("block.toml", fmt.Sprintf("[mcp_servers.\"Every Thing\"]\ncommand = 'node'\nargs = [%q]\nstartup_timeout_sec = 180\n", script))
	project := home.Mkdir("app")
	home.Write(".claude.json", fmt.Sprintf(`{"projects": {%q: {"hasTrustDialogAccepted": true}}}`, project))
	home.MustRun("enforce", "on") // so that Claude Code starts only what add has put on its list
	home.MustRun("add", "--from", block, "--client", "claude-code", "--client", "codex")
	if !strings.Contains(home.Read(".claude/settings.json"), script) {
		t.Errorf("it is not on the allow-list:\n%s", home.Read(".claude/settings.json"))
	}
	const name = "Every-Thing"
	expectConnected(t, home, outputOf(t, home, claudeCode(t, home, project, "mcp", "list")), name)
	codex := home.Codex()
	if server := codex.Servers()[name]; len(server.Tools) == 0 {
		t.Errorf("Codex got %+v", server)
	}
	codex.Close()
	home.MustRun("scan", "--check")
}
