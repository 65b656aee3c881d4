package e2b

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A VM is asked for a sign of life this often, and a stream that misses three is taken for dead.
	keepaliveSeconds = 15
	silenceLimit     = 3 * keepaliveSeconds * time.Second
	// largestInput keeps each call well below any limit of a proxy on the way.
	largestInput = 512 << 10
)

// Process is a command in a VM. Write and Close act on its stdin, and Read on its stdout.
type Process struct {
	vm     *VM
	user   string
	pid    int
	stdout *backlog

	attached context.Context
	detach   context.CancelCauseFunc
	sending  sync.Mutex // calls in parallel would arrive in any order

	done chan struct{}
	code int
	err  error
}

// start runs argv, which E2B logs. ctx covers only the start.
func (vm *VM) start(ctx context.Context, user string, argv []string, stderr io.Writer) (*Process, error) {
	type config struct {
		Cmd  string   `json:"cmd"`
		Args []string `json:"args"`
	}
	r := vm.rpc("Start", user, "application/connect+json", frame(encode(struct {
		Process config `json:"process"`
		Stdin   bool   `json:"stdin"`
	}{config{argv[0], argv[1:]}, true})))
	r.header.Set("Keepalive-Ping-Interval", strconv.Itoa(keepaliveSeconds))

	p := &Process{vm: vm, user: user, stdout: newBacklog(), done: make(chan struct{})}
	p.attached, p.detach = context.WithCancelCause(vm.life)
	defer context.AfterFunc(ctx, func() { p.detach(ctx.Err()) })()
	var stream io.ReadCloser
	err := retry(p.attached, true, func() error {
		defer p.watchSilence().Stop()
		response, err := vm.client.open(p.attached, r) //nolint:bodyclose // follow does
		if err == nil {
			stream = response.Body
		}
		return err
	})
	for err == nil && p.pid == 0 {
		var e event
		if e, err = p.next(stream); e.Start != nil {
			p.pid = e.Start.PID
		}
	}
	if err != nil {
		err = cmp.Or(context.Cause(p.attached), err)
		p.detach(err) // which closes the stream
		return nil, vm.explain(fmt.Errorf("starting a process in the sandbox: %w", err))
	}
	go p.follow(stream, stderr)
	return p, nil
}

func (p *Process) watchSilence() *time.Timer {
	return time.AfterFunc(silenceLimit, func() { p.detach(fmt.Errorf("nothing came for %s", silenceLimit)) })
}

func (p *Process) next(stream io.Reader) (event, error) {
	defer p.watchSilence().Stop()
	return readEvent(stream)
}

// follow never attaches again: E2B throws away what a process writes meanwhile, so answers would go missing.
func (p *Process) follow(stream io.ReadCloser, stderr io.Writer) {
	defer close(p.done)
	defer p.stdout.close()
	defer stream.Close()
	defer p.detach(io.ErrClosedPipe)
	for {
		e, err := p.next(stream)
		switch {
		case err != nil:
			p.err = p.vm.explain(fmt.Errorf("the connection to E2B was lost: %w", cmp.Or(context.Cause(p.attached), err)))
			return
		case e.End != nil:
			p.code = e.End.code()
			return
		}
		p.stdout.add(p.attached, e.Data.Stdout)
		if len(e.Data.Stderr) > 0 {
			_, _ = stderr.Write(e.Data.Stderr) // a broken log must not end the server
		}
	}
}

// Wait returns the exit code, or an error if the stream ended first. The process may then still be running.
func (p *Process) Wait() (int, error) {
	<-p.done
	return p.code, p.err
}

func (p *Process) Read(b []byte) (int, error) { return p.stdout.Read(b) }

// instruction is the body of the calls that act on a process.
type instruction struct {
	Process struct {
		PID int `json:"pid"`
	} `json:"process"`
	Input struct {
		Stdin []byte `json:"stdin"`
	} `json:"input,omitzero"`
	Signal string `json:"signal,omitempty"`
}

func (p *Process) instruct(method string, i instruction) error {
	i.Process.PID = p.pid
	r := p.vm.rpc(method, p.user, "application/json", encode(i))
	r.once = i.Input.Stdin != nil
	// No time limit: input waits for as long as the process's pipe is full.
	_, err := p.vm.client.do(p.attached, r)
	// A process that is told to end may do so before the call is answered.
	if err != nil && !r.once && errors.Is(context.Cause(p.attached), io.ErrClosedPipe) {
		_, err = p.Wait()
	}
	return err
}

// Write delivers each byte at most once, and in order. If it cannot tell whether some arrived, it ends the stream.
func (p *Process) Write(b []byte) (n int, err error) {
	p.sending.Lock()
	defer p.sending.Unlock()
	for n < len(b) {
		var i instruction
		i.Input.Stdin = b[n:min(len(b), n+largestInput)]
		if err := p.instruct("SendInput", i); err != nil {
			if !stdinClosed(err) {
				p.detach(fmt.Errorf("input may not have arrived: %w", err))
			}
			return n, err
		}
		n += len(i.Input.Stdin)
	}
	return n, nil
}

// stdinClosed reports whether input failed as it does on a pipe, which leaves the last output and the end to come.
func stdinClosed(err error) bool {
	r, ok := errors.AsType[*apiError](err)
	return ok && (r.status == http.StatusNotFound || strings.Contains(r.message, "stdin"))
}

// Close closes stdin. Daemons before 0.5.2 cannot.
func (p *Process) Close() error {
	p.sending.Lock()
	defer p.sending.Unlock()
	return p.instruct("CloseStdin", instruction{})
}

// Terminate sends SIGTERM, to the process and not to its children.
func (p *Process) Terminate() error {
	return p.instruct("SendSignal", instruction{Signal: "SIGNAL_SIGTERM"})
}

// Detach stops following the process, which runs on until its VM is removed.
func (p *Process) Detach() { p.detach(context.Canceled) }
