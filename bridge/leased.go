package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/mcp/relay"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

const (
	// obeyEvery is how often a bridge looks for the user's requests.
	obeyEvery = 200 * time.Millisecond
	// confirmLimit is how long an engine has to say that a sandbox is gone.
	confirmLimit = 5 * time.Second
)

// leasedSandbox is one sandbox with its lease. It is the relay's Sandbox.
type leasedSandbox struct {
	supervisor *supervisor
	backend    string
	times      policy.Times
	lengthen   string
	lease      *running.Lease
	stderr     io.WriteCloser
	handle     *driver.Handle // the last one created

	*sandbox.Process
	started atomic.Bool // Process is set

	ended chan struct{}
}

func newLeasedSandbox(s *supervisor, inputs *plan.Inputs, lease *running.Lease) *leasedSandbox {
	times := inputs.Policy.Times()
	advice := fmt.Sprintf("for longer work the user can extend it, or raise its ttl (now %s)", duration.Format(times.TTL))
	return &leasedSandbox{
		supervisor: s, backend: inputs.Policy.Backend, times: times, lengthen: inputs.Policy.System.Lengthen(times.TTL, advice),
		lease: lease, stderr: s.transcript.Stderr(), ended: make(chan struct{}),
	}
}

func (l *leasedSandbox) created(handle driver.Handle) error {
	l.handle = &handle
	return l.lease.Created(handle)
}

func (l *leasedSandbox) run(process *sandbox.Process) error {
	l.Process = process
	l.supervisor.latest.Store(process.Monitor)
	l.started.Store(true)
	l.supervisor.transcript.Note(fmt.Sprintf("started on %s, until %s", backend.Label(l.backend), process.Deadline().UTC().Format(time.RFC3339)))
	return l.lease.Running(process.Deadline())
}

// obey acts on the user's requests until the sandbox has ended.
func (l *leasedSandbox) obey(callOffStart func()) {
	ticker := time.NewTicker(obeyEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.ended:
			return
		case <-ticker.C:
		}
		started := l.started.Load()
		if l.lease.Check() != nil {
			callOffStart()
			if started {
				l.Kill()
			}
		} else if started {
			if err := l.lease.Renew(l.moveDeadline); err != nil {
				l.supervisor.transcript.Event("the sandbox could not be extended: " + err.Error())
			}
		}
	}
}

func (l *leasedSandbox) moveDeadline(wanted time.Time) error {
	deadline, err := l.SetDeadline(wanted)
	if err != nil {
		return err
	}
	if deadline.Before(wanted) {
		return cmp.Or(l.lease.Running(deadline), fmt.Errorf("your E2B plan ends it at %s", deadline.UTC().Format(time.RFC3339)))
	}
	l.supervisor.transcript.Note("extended until " + deadline.UTC().Format(time.RFC3339))
	return nil
}

func (l *leasedSandbox) Limits() relay.Limits {
	return relay.Limits{Deadline: l.Deadline(), TTL: l.times.TTL, Idle: l.times.Idle, CallTimeout: l.times.CallTimeout, Lengthen: l.lengthen, Outdated: l.Monitor.Outdated()}
}

func (l *leasedSandbox) Review(working bool) { l.Monitor.Review(working) }

func (l *leasedSandbox) Stopped() error {
	if err := cmp.Or(hint.Harmless(l.Monitor.Revoked(), "try again, in a fresh sandbox"), l.lease.Revoked()); err != nil {
		return relay.Stop{Err: err}
	}
	return nil
}

func (l *leasedSandbox) Wait() relay.Exit {
	exit := l.Process.Wait()
	// A sandbox that was killed has not said that it ended, and an engine that hangs may keep it running.
	killed := exit.Code == driver.KilledCode || exit.Cause != nil
	l.end(killed && !l.confirmGone())
	l.supervisor.transcript.Note(fmt.Sprintf("ended with code %d", exit.Code))
	if exit.Code != 0 {
		l.Monitor.NoteServed(strings.Join(l.supervisor.transcript.Tail(), "\n"))
		l.Monitor.NoteVariables(strings.Join(l.supervisor.transcript.Tail(), "\n"))
	}
	if _, down := errors.AsType[*driver.DownError](exit.Cause); down {
		exit.Cause = l.supervisor.explain(exit.Cause)
	}
	return relay.Exit{Code: exit.Code, Expired: exit.Expired, Cause: exit.Cause, Stderr: l.supervisor.transcript.Tail(), Hint: l.supervisor.whereToLook(l.Monitor)}
}

// confirmGone is for a sandbox that did not end in the ordinary way.
func (l *leasedSandbox) confirmGone() bool {
	ctx, cancel := context.WithTimeout(context.Background(), confirmLimit)
	defer cancel()
	return l.handle == nil || all.Kill(ctx, l.supervisor.request.State, *l.handle) == nil
}

// end gives the lease back. A sandbox whose removal is in doubt stays on record, for a later command to reap.
func (l *leasedSandbox) end(inDoubt bool) {
	close(l.ended)
	_ = l.stderr.Close()
	if inDoubt {
		l.lease.Disown()
	}
	l.lease.End()
}
