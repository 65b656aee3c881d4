//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/sys/unix"

	"mcp-sandbox/e2e/rig"
)

// openTerminal returns the two ends of a pseudo-terminal: the user's, and a program's.
func (s *stage) openTerminal() (user, program *os.File) {
	s.t.Helper()
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	s.t.Cleanup(func() { _ = user.Close() })
	s.check(unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	s.check(err)
	program, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	return user, program
}

// onTerminal returns all that the CLI sends to a terminal of that width.
func (s *stage) onTerminal(width int, env string, args ...string) string {
	s.t.Helper()
	user, program := s.openTerminal()
	s.check(unix.IoctlSetWinsize(int(user.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: uint16(width)}))
	cmd := s.Command(s.CLI, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = program, program, append(cmd.Env, "TERM=xterm", env)
	running := s.Start(cmd)
	s.check(program.Close())
	sent := make(chan []byte, 1)
	go func() {
		all, _ := io.ReadAll(user) // it ends in an error, when the program has gone
		sent <- all
	}()
	running.Wait()
	return strings.ReplaceAll(string(<-sent), "\r\n", "\n")
}

const eraseLine = "\r\x1b[K"

var (
	colourCode = regexp.MustCompile("\x1b\\[[0-9;]+m")
	drawnOver  = regexp.MustCompile(".*" + regexp.QuoteMeta(eraseLine))
	// Only two kinds of line may be too wide. One is a path. The other is a command, whose
	// verb is followed only by a name and by flags with their values, a setting with its value, or the one that enforce gives an administrator.
	lonePath    = regexp.MustCompile(`^ *~?/[^ ,;]*[^ ,;:]$`)
	loneCommand = regexp.MustCompile(`^ *install -D -m 644 \S+ \S+$|^ *mcp-sandbox config set [a-z_]+ \S+$|^ *mcp-sandbox [a-z-]+( --?[a-z=-]* ('[^']*'|\S+)| --[a-z=-]+)*( [^ ']+| '[^']*')?( --?[a-z=-]* ('[^']*'|\S+)| --[a-z=-]+)*$`)
)

// widthOf knows the wide characters of this test only, so that it shares no fault with the product.
func widthOf(line string) (width int) {
	for _, r := range line {
		if width++; unicode.Is(unicode.Han, r) {
			width++
		}
	}
	return width
}

// expectToFit runs the CLI on a terminal, fails for each line that is too wide, and returns what stays in view.
func (s *stage) expectToFit(width int, args ...string) string {
	s.t.Helper()
	sent := colourCode.ReplaceAllString(s.onTerminal(width, "NO_COLOR=", args...), "")
	for line := range strings.SplitSeq(strings.ReplaceAll(sent, eraseLine, "\n"), "\n") {
		if widthOf(line) > width && !lonePath.MatchString(line) && !loneCommand.MatchString(line) {
			s.t.Errorf("%v at %d columns has a line of %d:\n%s", args, width, widthOf(line), line)
		}
		if strings.ContainsFunc(line, unicode.IsControl) {
			s.t.Errorf("%v sends a control character: %q", args, line)
		}
	}
	shown := drawnOver.ReplaceAllString(sent, "")
	s.t.Logf("%v at %d columns:\n%s", args, width, shown)
	return shown
}

func (s *stage) expectFirst(shown, verdict string) {
	s.t.Helper()
	if !strings.HasPrefix(strings.Join(strings.Fields(shown), " "), verdict) {
		s.t.Errorf("want %q first in:\n%s", verdict, shown)
	}
}

func TestOutputFitsTheTerminal_Slow(t *testing.T) {
	t.Parallel()
	s := stageFor(t, "errand", rig.On(rig.Native))
	const (
		long = "the-issue-tracker-of-the-platform-team-staging"
		wide = "天気予報天気予報天気予報天気予報天気予報天気予報天気予報天気予報天気予報天気予報天気予報"
	)
	deep := s.Mkdir("work/clients/a-customer-with-a-long-name/projects/the-second-migration/documents/notes")
	unshared := s.Write("work/clients/another-customer-with-a-long-name/projects/the-first-migration/plan.txt", "")
	config, err := json.Marshal(jsonConfig{map[string]jsonEntry{
		long:            {s.server, []string{deep, s.Mkdir("notes")}, map[string]string{"TRACKER_API_TOKEN": "a-made-up-value"}},
		wide:            {Command: s.server, Args: []string{"--city", wide}},
		"clear\x1b[2J":  {Command: s.server, Args: []string{}},
		"fails":         {Command: s.server, Args: []string{"needs", "localhost:443"}},
		"cannot be put": {Command: "sudo", Args: []string{s.server}},
	}})
	s.check(err)
	s.Write(cursorConfig, string(config))
	s.Write(claudeConfig, `{"mcpServers": {`)

	s.expectFirst(s.expectToFit(80, "scan"), "5 servers are not sandboxed. 1 file cannot be read.")
	s.expectFirst(s.expectToFit(80, "sandbox-all", "--dry-run"), "Dry run: 4 servers would be")
	s.expectFirst(s.expectToFit(80, "sandbox-all"), "4 servers will be sandboxed once you restart Cursor. 1 server fails in its sandbox. 1 server is not sandboxed")

	client := connectEntry(t, s.Home, cursorConfig, long)
	s.expectCallToFail(client, "read", errand(unshared))
	client.MustCall("fetch-without-owning-up", errand("nothing"))
	rig.Eventually(t, func() error {
		if calls := s.MustRun("calls"); !strings.Contains(calls, "owning-up") {
			return fmt.Errorf("the log has only:\n%s", calls)
		}
		return nil
	})
	for _, width := range []int{60, 80, 120} {
		if scan := s.expectToFit(width, "scan"); !strings.HasSuffix(strings.Join(strings.Fields(scan), " "), "0 remote, 1 file could not be read.") {
			t.Errorf("scan does not end with its totals:\n%s", scan)
		}
		s.expectFirst(s.expectToFit(width, "ps"), "1 server is running.")
		s.expectToFit(width, "sandbox-all")
		s.expectFirst(s.expectToFit(width, "status"), "Not protected")
		s.expectIn(s.expectToFit(width, "calls"), "2 calls", "fetch-with")
		s.expectToFit(width, "show", "fails")
		// A command and a path are whole, however narrow the terminal.
		s.expectIn(s.expectToFit(width, "show", long), " mcp-sandbox allow "+long+" --path "+filepath.Dir(unshared), " ~"+strings.TrimPrefix(deep, s.Dir)+"\n")
	}
	s.expectIn(s.onTerminal(80, "NO_COLOR=1", "add", "second", "--client", "codex", "--", s.server), eraseLine+"Starting second in its sandbox")
	s.expectIn(s.expectToFit(80, "add", long+"-2", "--client", "cursor", "--", s.server, deep), "Added "+long)
	s.MustRun("enforce", "on")
	for _, command := range []string{"enforce status", "enforce off", "--help", "allow --help", "show nobody", "doctor", "deny " + long + " --path " + deep, "update --check", "update", "undo"} {
		s.expectToFit(80, strings.Fields(command)...)
	}

	for env, coloured := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		if sent := s.onTerminal(80, env, "scan"); strings.Contains(sent, "\x1b") != coloured {
			t.Errorf("with %s, a terminal gets %q", env, sent)
		}
	}
	s.expectIn(s.MustRun("scan"), long+" ", wide+" ", deep)
	s.expectNotIn(s.MustRun("scan"), "\x1b")
}
