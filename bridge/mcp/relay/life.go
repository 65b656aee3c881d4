package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// wake begins the life of a new server.
func (r *relay) wake() {
	ctx, cancel := context.WithCancel(context.Background())
	r.starts++
	r.server = &server{
		number: r.starts, cancel: cancel, gone: make(chan struct{}), renames: r.asked, lead: rootsLimit,
		asks: map[jsonrpc.Key]ask{}, own: map[jsonrpc.Key]func(*jsonrpc.Message){}, muted: map[jsonrpc.Key]bool{},
		relistening: map[jsonrpc.Key]func(){},
	}
	if r.starts == 1 && r.opened {
		r.server.lead = min(rootsLimit, time.Since(r.openedAt))
	}
	go r.live(ctx, r.server)
	r.poke()
}

func (r *relay) live(ctx context.Context, s *server) {
	defer r.poke()
	defer s.cancel()
	sandbox, err := r.Start(ctx)
	if u, ok := errors.AsType[Unavailable](err); ok && r.standIn(u) {
		return
	}

	r.mu.Lock()
	if err != nil {
		r.notStarted(err)
		r.mu.Unlock()
		return
	}
	s.sandbox, s.in, s.since = sandbox, newOutlet(sandbox, nil), time.Now()
	r.used, r.ran = wall(s.since), true
	if s.phase == stopping {
		go sandbox.Kill()
	} else {
		r.replay(s)
	}
	r.mu.Unlock()

	read := make(chan struct{})
	go func() {
		r.readServer(s)
		close(read)
	}()
	exit := sandbox.Wait()
	close(s.gone)

	r.mu.Lock()
	s.phase, s.ended = stopping, time.Now()
	if s.final {
		r.outcome.Code = exit.Code
	}
	r.mu.Unlock()

	// What the server answered before it ended still counts.
	<-read
	r.mu.Lock()
	r.ended(s, exit)
	r.mu.Unlock()
}

func (r *relay) notStarted(err error) {
	r.server = nil
	if !r.quitting.IsZero() {
		return
	}
	why := faultOf(codeNoStart, err)
	if why.code != codeStopped {
		r.fared(err)
	}
	if why.code != codeStopped && !isUnavailable(err) {
		r.forget()
	}
	r.outcome.Code = 1
	r.giveUpUnlessOpened(why)
	r.refuseHeld(why)
}

// giveUpUnlessOpened reports a failure. A client takes a failed handshake as final, so the relay then exits as the
// server would have. After a kill it stays, for a client that tries again.
func (r *relay) giveUpUnlessOpened(why *fault) {
	if r.opened || why.code == codeStopped {
		r.Report.Event(hint.Text(why.err))
	} else {
		r.doom(why, time.Now().Add(linger))
	}
	if !r.opened {
		r.outcome.Err = why.err
	}
}

// stop ends a server politely: EOF, SIGTERM after grace, and then the end of its sandbox. Why is nil if the server
// is ending by itself or with the relay.
func (r *relay) stop(s *server, why *fault, grace time.Duration) {
	if why != nil && s.reason == nil {
		s.reason = why
		r.Report.Event(why.err.Error())
	}
	s.phase = stopping
	if s.sandbox == nil {
		s.cancel()
		return
	}
	go func() {
		s.in.send(nil)
		_ = s.sandbox.Close() // it fails only if the server is gone already
	}()
	go func() {
		if within(grace, s.gone) {
			return
		}
		go s.sandbox.Terminate()
		if !within(termGrace, s.gone) {
			s.sandbox.Kill()
		}
	}()
}

// kill ends a sandbox at once. Its calls fail now, since an engine may take long to confirm the end.
func (r *relay) kill(s *server, why *fault) {
	if s.reason == nil {
		r.Report.Event(why.err.Error())
	}
	s.phase, s.reason, s.killed = stopping, why, true
	go s.sandbox.Kill()
	r.abandon(s, why)
}

// abandon settles all that is open between the client and s.
func (r *relay) abandon(s *server, why *fault) {
	for key, a := range s.asks {
		delete(s.asks, key)
		if !r.eof {
			r.client.post(cancellation(a.shown, "the server's sandbox has ended"))
		}
	}
	for _, c := range r.calls.where(isWork) {
		r.fail(r.calls.take(c.id.Key()), why, mayHaveRun)
	}
}

// ended puts the relay to sleep after s, or wakes the next server if requests are waiting.
func (r *relay) ended(s *server, exit Exit) {
	r.server = nil
	why := s.reason
	if stopped := s.sandbox.Stopped(); why == nil && (stopped != nil || exit.Expired) {
		if stopped != nil {
			why = faultOf(codeLost, stopped)
		} else {
			why = expired(s.sandbox.Limits())
		}
		r.Report.Event(why.err.Error())
	}
	switch {
	case why == nil:
		why = r.exited(s, exit)
	case r.fatal:
	case !s.final:
		r.outcome.Code = 0
	}
	r.abandon(s, why)
	// The requests that woke a server fail with it, or one that cannot get ready would be started without end.
	if !s.proven || why.code == codeNoStart {
		r.refuseHeld(why)
	}
	r.release()
}

// exited accounts for a server that the relay did not retire.
func (r *relay) exited(s *server, exit Exit) *fault {
	r.outcome.Code = exit.Code
	why := &fault{codeLost, exit.Err()}
	if !r.opened || !s.proven {
		why.code = codeNoStart
	}
	unanswered := r.calls.has(isWork) || len(r.held.frames) > 0
	switch {
	case !r.quitting.IsZero(), s.final && exit.Cause == nil && !unanswered:
	case !r.opened && exit.Code == 0 && exit.Cause == nil && !unanswered:
		// It was a command that did its work, and nobody has asked it anything.
		r.doom(why, time.Now().Add(linger))
	default:
		if r.giveUpUnlessOpened(why); !isUnavailable(why.err) {
			r.backOff(why)
		}
	}
	return why
}

// backOff accounts for a failed server. It bars starts for a while if servers keep ending without having answered anything.
func (r *relay) backOff(why *fault) {
	r.forget()
	r.fared(why.err)
	r.crashes++
	if r.crashes < 2 || r.fatal {
		return
	}
	wait := min(firstBackoff<<min(r.crashes-2, 8), longestBackoff)
	err := fmt.Errorf("the server failed %d times in a row, so its next start waits %s: %w", r.crashes, duration.Format(wait), why.err)
	r.bar, r.barEnds = &fault{codeNoStart, err}, time.Now().Add(wait)
}

// fared passes on each failure, and the first answer after one or after the relay's start.
func (r *relay) fared(err error) {
	if r.Fared != nil && (err != nil || !r.answers) {
		r.Fared(err)
	}
	r.answers = err == nil
}

// barred returns why no sandbox may start now, or nil.
func (r *relay) barred(now time.Time) *fault {
	if r.fatal || now.Before(r.barEnds) {
		return r.bar
	}
	return nil
}

func expired(l Limits) *fault {
	err := errors.New("the sandbox reached the end of its time to live")
	return &fault{codeLost, hint.Harmless(err, "try again, in a fresh sandbox; %s", l.Lengthen)}
}
