//go:build linux

package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command returns a command that runs in the home, as its user, with its environment.
func (h *Home) Command(program string, args ...string) *exec.Cmd {
	if h.etc != "" {
		args = append([]string{"--mount", "sh", "-c", `mount --bind "$0" /etc && exec "$@"`, h.etc, program}, args...)
		if program = Need(h.t, "unshare"); h.User.UID != 0 {
			args = append([]string{"--user", "--map-root-user"}, args...)
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = h.Dir, append([]string(nil), h.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.User.credential()}
	cmd.WaitDelay = 5 * time.Second // an orphan that holds a pipe must not hang the test
	return cmd
}

// OwnEtc gives later commands a mount namespace in which they are root, and /etc is a small copy. It returns that copy.
func (h *Home) OwnEtc() string {
	h.t.Helper()
	etc := h.Mkdir(h.Dir + "-etc")
	const script = `cd /etc && for name in passwd group hosts resolv.conf nsswitch.conf ld.so.cache os-release; do
		[ ! -e $name ] || cp -L $name "$0"; done && { [ ! -d alternatives ] || cp -RP alternatives "$0"; }`
	if result := h.Start(h.Command("sh", "-c", script, etc)).Wait(); result.Code != 0 {
		h.t.Fatalf("copying /etc: %v", result)
	}
	h.etc = etc
	return etc
}

// Result is what a finished command did. Code is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs the CLI to its end.
func (h *Home) Run(args ...string) Result {
	h.t.Helper()
	return h.Start(h.Command(h.CLI, args...)).Wait()
}

// MustRun runs the CLI, fails the test unless it exits with 0, and returns its stdout.
func (h *Home) MustRun(args ...string) string {
	h.t.Helper()
	result := h.Run(args...)
	if result.Code != 0 {
		h.t.Fatalf("mcp-sandbox %s: %v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// RunJSON is MustRun that decodes stdout into v.
func (h *Home) RunJSON(v any, args ...string) {
	h.t.Helper()
	out := h.MustRun(args...)
	if err := json.Unmarshal([]byte(out), v); err != nil {
		h.t.Fatalf("mcp-sandbox %s: %v in:\n%s", strings.Join(args, " "), err, out)
	}
}

// Running is a command in the background. It is killed when the test ends.
type Running struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Output // unless the command had its own

	home *Home
	done chan struct{}
	err  error
}

// Start starts cmd.
func (h *Home) Start(cmd *exec.Cmd) *Running {
	h.t.Helper()
	r := &Running{Cmd: cmd, home: h, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &r.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &r.Stderr
	}
	check(h.t, cmd.Start())
	go func() {
		r.err = cmd.Wait()
		close(r.done)
	}()
	h.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return r
}

// Done is closed when the command has ended.
func (r *Running) Done() <-chan struct{} { return r.done }

// Wait waits for the command to end.
func (r *Running) Wait() Result {
	t := r.home.t
	t.Helper()
	select {
	case <-r.done:
	case <-time.After(Patience):
		t.Fatalf("%v did not end\nstdout:\n%s\nstderr:\n%s", r.Cmd, &r.Stdout, &r.Stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](r.err); r.err != nil && !exited {
		t.Fatalf("%v: %v", r.Cmd, r.err)
	}
	return Result{r.Stdout.String(), r.Stderr.String(), r.Cmd.ProcessState.ExitCode()}
}

// Output collects what a command prints, and can be read meanwhile.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
