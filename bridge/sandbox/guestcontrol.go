package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// guestControl is the Control of a sandbox on this machine, which has a guest in it.
type guestControl struct {
	session    *yamux.Session
	stream     io.Closer
	control    *yamux.Stream
	limits     policy.Limits
	policyFile string
	remove     func() backend.Remains

	sending  sync.Mutex
	deadline atomic.Int64
	killed   atomic.Bool
	done     chan struct{}
	exit     Exit
}

func (p *guestControl) SetDeadline(t time.Time) (time.Time, error) {
	p.deadline.Store(t.UnixNano())
	return t, p.send(wire.Command{Remaining: max(time.Until(t), 1)})
}

func (p *guestControl) Terminate() { go func() { _ = p.send(wire.Command{Terminate: true}) }() }

func (p *guestControl) send(c wire.Command) error {
	p.sending.Lock()
	defer p.sending.Unlock()
	return wire.Send(p.control, c)
}

func (p *guestControl) Kill() {
	p.killed.Store(true)
	go p.hangUp()
}

func (p *guestControl) hangUp() {
	_ = p.stream.Close() // first, to free a write that the guest is not reading
	_ = p.session.Close()
}

func (p *guestControl) Wait() Exit {
	<-p.done
	return p.exit
}

func (p *guestControl) follow(stderr io.Reader, to io.Writer) {
	last := tail{size: 64 << 10} // a runtime names the limit first, and then prints every stack
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(&last, to), stderr)
		_, _ = io.Copy(&last, stderr) // a broken log must not stall the server
	}()
	var report wire.Report
	lost := wire.Receive(p.control, wire.FromGuest, &report) != nil
	p.hangUp()
	remains := p.remove()
	select {
	case <-copied:
	case <-time.After(time.Second): // nobody reads our stderr
	}
	p.exit = Exit{Code: report.Code & 0xff, Expired: report.Expired}
	if lost {
		p.exit = Exit{Code: killedCode, Expired: time.Now().UnixNano() >= p.deadline.Load()}
	}
	if p.exit.Code != 0 && !p.exit.Expired && !p.killed.Load() {
		p.exit.Cause = p.cause(cmp.Or(remains.Hit, report.Hit, limitIn(last.String())), lost)
	}
	close(p.done)
}

var (
	outOfMemory  = regexp.MustCompile(`(?i)out of memory|allocation failed|cannot allocate memory|MemoryError|bad_alloc`)
	outOfThreads = regexp.MustCompile(`(?i)(spawn|fork|pthread_create|uv_thread_create).*(EAGAIN|temporarily unavailable)|cannot fork|can't start new thread`)
)

// limitIn reads a limit from a server's last words, for where no cgroup counts.
func limitIn(stderr string) wire.Limit {
	switch {
	case outOfMemory.MatchString(stderr):
		return wire.Memory
	case outOfThreads.MatchString(stderr):
		return wire.Processes
	}
	return ""
}

func (p *guestControl) cause(hit wire.Limit, lost bool) error {
	switch {
	case hit == wire.Memory:
		size, _ := p.limits.Memory.MarshalText()
		return hint.With(fmt.Errorf("the server ran out of memory (its limit is %s)", size), "raise limits.memory in %s", p.policyFile)
	case hit == wire.Processes:
		return hint.With(fmt.Errorf("the server ran into its process limit (%d, threads included)", p.limits.Processes), "raise limits.processes in %s", p.policyFile)
	case lost:
		return errors.New("the sandbox was ended from outside")
	}
	return nil
}

func (r *Recipe) policyFile() string {
	if r.Name == "" {
		return "the policy that --name gives it"
	}
	return policy.Path(r.machine.Dir, r.Name)
}
