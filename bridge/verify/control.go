package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/guest/wire"
)

// patience is how long a probe may take. It allows for an emulated machine, and only what hangs waits so long.
const patience = 5 * time.Minute

// probeRun is a probe that runs, in a sandbox or as a control.
type probeRun struct {
	io.Writer
	output io.Reader
	said   *driver.Tail
	kill   func()
	wait   func()
	pid    int // of a control
}

func (r *probeRun) end() {
	r.kill()
	r.wait()
}

// startFree starts the probe with no sandbox, under a name, and with further variables.
func startFree(name string, env ...string) (*probeRun, error) {
	self, err := os.Executable()
	if runtime.GOOS == "linux" {
		self, err = "/proc/self/exe", nil // an upgrade may have replaced the file
	}
	r := &probeRun{said: &driver.Tail{}}
	cmd := &exec.Cmd{Path: self, Args: []string{name, wire.Arg, probe.Role}, Env: append(os.Environ(), env...), Stderr: r.said}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err = cmp.Or(err, inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	r.Writer, r.output, r.pid = stdin, stdout, cmd.Process.Pid
	r.kill, r.wait = func() { _, _ = cmd.Process.Kill(), stdin.Close() }, sync.OnceFunc(func() { _ = cmd.Wait() })
	return r, nil
}

// control carries out attempts with no sandbox.
func (t *trial) control(ctx context.Context, attempts ...probe.Attempt) ([]probe.Outcome, error) {
	r, err := startFree("control", tokenKey+"="+t.token)
	if err != nil {
		return nil, err
	}
	_, outcomes, err := r.carryOut(ctx, attempts...)
	return outcomes, err
}

// errStopped says that a probe began, and ended before its last outcome.
var errStopped = errors.New("the probe was stopped")

// carryOut gives a probe its attempts, and ends it once it has answered.
func (r *probeRun) carryOut(ctx context.Context, attempts ...probe.Attempt) (hello probe.Hello, outcomes []probe.Outcome, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the probe did not answer"))
	defer cancel()
	defer context.AfterFunc(ctx, r.kill)()
	answers := json.NewDecoder(io.LimitReader(r.output, 1<<20))
	// In this order, since a limit may end a whole sandbox with its output unsent.
	if answers.Decode(&hello) != nil || json.NewEncoder(r).Encode(attempts) != nil {
		err = errors.New("the probe did not run")
	}
	outcomes = make([]probe.Outcome, len(attempts))
	for i := 0; err == nil && i < len(attempts); i++ {
		if answers.Decode(&outcomes[i]) != nil {
			err = errStopped
		}
	}
	r.end()
	if said, _, _ := strings.Cut(strings.TrimSpace(r.said.String()), "\n"); err != nil && said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return hello, outcomes, cmp.Or(context.Cause(ctx), err)
}
