package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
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

func (g *guestControl) SetDeadline(t time.Time) (time.Time, error) {
	g.deadline.Store(t.UnixNano())
	return t, g.send(wire.Command{Remaining: max(time.Until(t), 1)})
}

func (g *guestControl) Terminate() { go func() { _ = g.send(wire.Command{Terminate: true}) }() }

func (g *guestControl) send(c wire.Command) error {
	g.sending.Lock()
	defer g.sending.Unlock()
	return wire.Send(g.control, c)
}

func (g *guestControl) Kill() {
	g.killed.Store(true)
	go g.hangUp()
}

func (g *guestControl) hangUp() {
	_ = g.stream.Close() // first, to free a write that the guest is not reading
	_ = g.session.Close()
}

func (g *guestControl) Wait() Exit {
	<-g.done
	return g.exit
}

func (g *guestControl) follow(stderr io.Reader, to io.Writer) {
	last := tail{size: 64 << 10} // a runtime names the limit first, and then prints every stack
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(&last, to), stderr)
		_, _ = io.Copy(&last, stderr) // a broken log must not stall the server
	}()
	var report wire.Report
	lost := wire.Receive(g.control, wire.FromGuest, &report) != nil
	g.hangUp()
	remains := g.remove()
	select {
	case <-copied:
	case <-time.After(time.Second): // nobody reads our stderr
	}
	g.exit = Exit{Code: report.Code & 0xff, Expired: report.Expired}
	if lost {
		g.exit = Exit{Code: killedCode, Expired: time.Now().UnixNano() >= g.deadline.Load()}
	}
	if g.exit.Code != 0 && !g.exit.Expired && !g.killed.Load() {
		g.exit.Cause = g.cause(cmp.Or(remains.Hit, report.Hit, limitIn(last.String())), lost)
	}
	close(g.done)
}

var (
	outOfMemory  = lazy.Regexp(`(?i)out of memory|allocation failed|cannot allocate memory|MemoryError|bad_alloc`)
	outOfThreads = lazy.Regexp(`(?i)(spawn|fork|pthread_create|uv_thread_create).*(EAGAIN|temporarily unavailable)|cannot fork|can't start new thread`)
)

// limitIn reads a limit from a server's last words, for where no cgroup counts.
func limitIn(stderr string) wire.Limit {
	switch {
	case outOfMemory().MatchString(stderr):
		return wire.Memory
	case outOfThreads().MatchString(stderr):
		return wire.Processes
	}
	return ""
}

func (g *guestControl) cause(hit wire.Limit, lost bool) error {
	switch {
	case hit == wire.Memory:
		size, _ := g.limits.Memory.MarshalText()
		return hint.With(fmt.Errorf("the server ran out of memory (its limit is %s)", size), "raise limits.memory in %s", g.policyFile)
	case hit == wire.Processes:
		return hint.With(fmt.Errorf("the server ran into its process limit (%d, threads included)", g.limits.Processes), "raise limits.processes in %s", g.policyFile)
	case lost:
		return errors.New("the sandbox was ended from outside")
	}
	return nil
}
