package relay

import (
	"errors"
	"fmt"
	"time"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// watch applies every time limit to s. Stalled says that the server could not be heard since the last look.
func (r *relay) watch(s *server, now time.Time, stalled bool) {
	// The handshake is left to the client's own timeout: a first start may have to install the server.
	if r.opened && !stalled && len(r.held.frames) > 0 && now.Sub(r.held.since) > holdLimit {
		err := fmt.Errorf("no sandbox was ready within %s", duration.Format(holdLimit))
		r.refuseHeld(&fault{codeNoStart, hint.Harmless(err, "try again; if it lasts, run mcp-sandbox doctor")})
	}
	if s.sandbox == nil {
		return
	}
	r.enforce(s, now)
	if s.phase == stopping {
		return
	}
	if r.eof && s.phase == replaying {
		s.failAsks(&fault{codeLost, errors.New("the client has closed its input")}) // it may need an answer to get ready
	}
	limits := s.sandbox.Limits()
	if stalled || s.waitsForClient() || r.Monitor.AwaitsUser() {
		r.excuse(s, now)
	}
	r.failSpoiled(s, now)
	r.timeOutCalls(s, now, limits.CallTimeout)

	switch waited := now.Sub(s.since); {
	case s.phase == replaying && waited > replayLimit:
		r.forget()
		r.kill(s, &fault{codeNoStart, fmt.Errorf("the new server did not answer within %s", duration.Format(replayLimit))})
	case s.phase == suspect && waited > recoverLimit:
		err := errors.New("the server stopped responding, so its sandbox was ended")
		r.kill(s, &fault{codeLost, hint.Harmless(err, "try again, in a fresh sandbox")})
	case s.phase != replaying:
		r.drain(s, now)
		if s.phase == serving {
			r.rest(s)
			r.retire(s, wall(now), limits)
			r.retireOutdated(s)
		}
	}
}

// enforce ends a sandbox that must not go on, whatever it is doing.
func (r *relay) enforce(s *server, now time.Time) {
	if s.sandbox == nil || s.killed || !s.ended.IsZero() {
		return
	}
	if err := s.sandbox.Stopped(); err != nil {
		r.kill(s, faultOf(codeLost, err))
	} else if limits := s.sandbox.Limits(); !wall(now).Before(limits.Deadline) {
		r.kill(s, expired(limits))
	}
}

// rest tells the sandbox when its last open request has ended.
func (r *relay) rest(s *server) {
	if !s.resting && !r.calls.has(isWork) {
		s.resting = true
		s.sandbox.Review(false)
	}
}

// retire ends a sandbox in a quiet moment, if it is idle or its deadline is near.
func (r *relay) retire(s *server, now time.Time, limits Limits) {
	idle := limits.Idle > 0 && now.Sub(r.used) >= limits.Idle
	left := limits.Deadline.Sub(now)
	near := left <= min(limits.TTL/10, time.Minute)
	if !idle && !near || s.waitsForClient() || r.calls.has(isWork) {
		return
	}
	why := expired(limits)
	if idle {
		why = &fault{codeLost, fmt.Errorf("the sandbox was idle for %s; the next request starts a fresh one", duration.Format(limits.Idle))}
	}
	r.stop(s, why, min(exitGrace, left/2))
}

// retireOutdated ends an outdated sandbox in a quiet moment, so that the next request gets one under the new policy.
func (r *relay) retireOutdated(s *server) {
	if s.phase != serving {
		return
	}
	if why := s.sandbox.Limits().Outdated; why != nil && !s.waitsForClient() && !r.calls.has(isWork) {
		r.stop(s, &fault{codeLost, why}, exitGrace)
	}
}

// excuse starts the watchdog's clocks again, as the silence is not the server's fault.
func (r *relay) excuse(s *server, now time.Time) {
	s.since = now
	for _, c := range r.calls.byID {
		c.heard = now
	}
}

// timeOutCalls fails the tool calls that have been silent for too long, and asks the server for a sign of life.
func (r *relay) timeOutCalls(s *server, now time.Time, limit time.Duration) {
	late := r.calls.where(func(c *call) bool { return isToolCall(c) && now.Sub(c.heard) >= limit })
	if limit <= 0 || len(late) == 0 {
		return
	}
	err := fmt.Errorf("the tool gave no answer and no progress for %s, and was cancelled", duration.Format(limit))
	why := &fault{codeTimeout, hint.Harmless(err, "if it needs longer, the user can raise call_timeout in the server's policy, or --call-timeout")}
	r.Report.Event(err.Error())
	for _, c := range late {
		r.fail(r.calls.take(c.id.Key()), why, mayHaveRun)
		s.mute(c.token)
		s.in.post(cancellation(c.id, "timed out"))
	}
	if s.phase == serving {
		s.phase, s.since = suspect, now
		// A modern server knows no ping, but its refusal is as good a sign.
		s.request(methodPing, nil, func(*jsonrpc.Message) { r.recovered(s) })
	}
}

func (r *relay) recovered(s *server) {
	if s.phase == suspect {
		s.phase = serving
		r.release()
	}
}

// pace notices when the relay itself was the obstacle.
type pace struct {
	looked time.Time
	writes uint64
	since  time.Time // when writes last changed
}

// stalled reports whether one write to the client has blocked for a tick, or the process was not running.
func (p *pace) stalled(now time.Time, writes uint64) bool {
	frozen := !p.looked.IsZero() && now.Sub(p.looked) > 10*tick
	p.looked = now
	if writes != p.writes {
		p.writes, p.since = writes, now
	}
	return frozen || writes%2 == 1 && now.Sub(p.since) >= tick
}
