package bridge

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/relay"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/hint"
)

const (
	// obeyEvery is how often a bridge looks for the user's requests.
	obeyEvery = 200 * time.Millisecond
	// confirmLimit is how long an engine has to say that a sandbox is gone.
	confirmLimit = 5 * time.Second

	killedCode = 128 + 9
)

// box is one sandbox with its lease. It is the relay's Sandbox.
type box struct {
	host   *host
	recipe *sandbox.Recipe
	lease  *live.Lease
	stderr io.WriteCloser
	handle *backend.Handle // the last one created

	process  *sandbox.Process
	deadline atomic.Int64 // in Unix nanoseconds, so by the wall clock; 0 until process is set

	ended chan struct{}
}

func newBox(h *host, recipe *sandbox.Recipe, lease *live.Lease) *box {
	return &box{host: h, recipe: recipe, lease: lease, stderr: h.transcript.Stderr(), ended: make(chan struct{})}
}

func (b *box) run(process *sandbox.Process) error {
	b.process = process
	b.host.latest.Store(process)
	b.deadline.Store(process.Deadline.UnixNano())
	b.host.transcript.Note(fmt.Sprintf("started on %s, until %s", b.recipe.Backend, process.Deadline.UTC().Format(time.RFC3339)))
	return b.lease.Running(process.Deadline)
}

// obey acts on the user's requests until the sandbox has ended.
func (b *box) obey(callOffStart func()) {
	ticker := time.NewTicker(obeyEvery)
	defer ticker.Stop()
	for {
		select {
		case <-b.ended:
			return
		case <-ticker.C:
		}
		running := b.deadline.Load() != 0
		if b.lease.Check() != nil {
			callOffStart()
			if running {
				b.Kill()
			}
		} else if running {
			if err := b.lease.Renew(b.moveDeadline); err != nil {
				b.host.transcript.Event("the sandbox could not be extended: " + err.Error())
			}
		}
	}
}

func (b *box) moveDeadline(wanted time.Time) error {
	deadline, err := b.process.SetDeadline(wanted)
	if err != nil {
		return err
	}
	b.deadline.Store(deadline.UnixNano())
	if deadline.Before(wanted) {
		return cmp.Or(b.lease.Running(deadline), fmt.Errorf("your E2B plan ends it at %s", deadline.UTC().Format(time.RFC3339)))
	}
	b.host.transcript.Note("extended until " + deadline.UTC().Format(time.RFC3339))
	return nil
}

func (b *box) Read(p []byte) (int, error)  { return b.process.Stdout.Read(p) }
func (b *box) Write(p []byte) (int, error) { return b.process.Stdin.Write(p) }
func (b *box) Close() error                { return b.process.Stdin.Close() }
func (b *box) Terminate()                  { b.process.Terminate() }
func (b *box) Kill()                       { b.process.Kill() }

func (b *box) Limits() relay.Limits {
	return relay.Limits{
		Deadline: time.Unix(0, b.deadline.Load()), TTL: b.recipe.TTL, Idle: b.recipe.Idle, CallTimeout: b.recipe.CallTimeout,
		Outdated: b.process.Outdated(),
	}
}

func (b *box) Stopped() error {
	if err := cmp.Or(hint.With(b.process.Revoked(), "try again, in a fresh sandbox"), b.lease.Revoked()); err != nil {
		return relay.Stop{Err: err}
	}
	return nil
}

func (b *box) Wait() relay.Exit {
	exit := b.process.Wait()
	// A sandbox that was killed has not said that it ended, and an engine that hangs may keep it running.
	killed := exit.Code == killedCode || exit.Cause != nil
	b.end(killed && !b.confirmGone())
	b.host.transcript.Note(fmt.Sprintf("ended with code %d", exit.Code))
	return relay.Exit{Code: exit.Code, Expired: exit.Expired, Cause: exit.Cause, Stderr: b.host.transcript.Tail(), Hint: b.host.whereToLook(b.process)}
}

// confirmGone is for a sandbox that did not end in the ordinary way.
func (b *box) confirmGone() bool {
	ctx, cancel := context.WithTimeout(context.Background(), confirmLimit)
	defer cancel()
	return b.handle == nil || sandbox.Kill(ctx, b.host.request.State, *b.handle) == nil
}

// end gives the lease back. A sandbox whose removal is in doubt stays on record, for a later command to reap.
func (b *box) end(inDoubt bool) {
	close(b.ended)
	_ = b.stderr.Close()
	if inDoubt {
		b.lease.Disown()
	}
	b.lease.End()
}
