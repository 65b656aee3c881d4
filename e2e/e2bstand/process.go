//go:build linux

package e2bstand

import (
	"cmp"
	"context"
	"io"
	"os/exec"
	"slices"
	"sync"
	"time"
)

type config struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

// event leaves out zero values, as protobuf's JSON does.
type event struct {
	Start     *started  `json:"start,omitempty"`
	Data      *output   `json:"data,omitempty"`
	End       *ending   `json:"end,omitempty"`
	Keepalive *struct{} `json:"keepalive,omitempty"`
}

type started struct {
	PID int `json:"pid"`
}

type output struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
}

type ending struct {
	ExitCode int    `json:"exitCode,omitempty"`
	Exited   bool   `json:"exited,omitempty"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

type process struct {
	config
	pid   int
	cmd   *exec.Cmd
	stdin io.WriteCloser
	done  chan struct{}

	mu        sync.Mutex
	listeners []listener
}

// listener is one stream. What a process writes while it has none is thrown away.
type listener struct {
	events chan event
	open   context.Context
	drop   context.CancelFunc
}

func (p *process) listen(ctx context.Context) listener {
	l := listener{events: make(chan event)}
	l.open, l.drop = context.WithCancel(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, l)
	return l
}

func (p *process) audience() []listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.listeners)
}

func (p *process) dropListeners() {
	for _, l := range p.audience() {
		l.drop()
	}
}

// emit waits for a slow reader.
func (p *process) emit(e event) {
	for _, l := range p.audience() {
		select {
		case l.events <- e:
		case <-l.open.Done():
		}
	}
}

type chunker func([]byte)

// Write cuts anywhere, even inside a character.
func (c chunker) Write(b []byte) (int, error) {
	for chunk := range slices.Chunk(b, min(len(b)/2+1, 32<<10)) {
		c(slices.Clone(chunk))
	}
	return len(b), nil
}

func (v *vm) start(p *process, withStdin bool, limit time.Duration) (err error) {
	p.cmd, p.done = v.command(p.config), make(chan struct{})
	p.cmd.Stdout = chunker(func(b []byte) { p.emit(event{Data: &output{Stdout: b}}) })
	p.cmd.Stderr = chunker(func(b []byte) { p.emit(event{Data: &output{Stderr: b}}) })
	if p.stdin, err = p.cmd.StdinPipe(); err == nil && !withStdin {
		err = p.stdin.Close()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if err = cmp.Or(err, v.life.Err()); err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return err
	}
	p.pid, v.processes = p.cmd.Process.Pid, append(v.processes, p)
	if limit > 0 {
		time.AfterFunc(limit, func() { _ = p.cmd.Process.Kill() })
	}
	go func() {
		failure := p.cmd.Wait() // which waits for all who hold its output
		state := p.cmd.ProcessState
		end := &ending{ExitCode: state.ExitCode(), Exited: state.Exited(), Status: state.String()}
		if failure != nil {
			end.Error = failure.Error()
		}
		close(p.done)
		p.emit(event{End: end})
	}()
	return nil
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
