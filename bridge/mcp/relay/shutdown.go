package relay

import (
	"errors"
	"time"
)

// quit ends the sandbox now and for good: the client has gone, or wants the bridge to.
func (r *relay) quit(now time.Time) {
	if !r.quitting.IsZero() {
		return
	}
	r.quitting = now
	f := &fault{codeLost, errors.New("the bridge is shutting down")}
	r.doom(f, now)
	r.refuseHeld(f)
	if s := r.server; s != nil {
		s.final = true
		r.stop(s, nil, 0)
	}
}

// doom makes f the answer to every request until the relay exits.
func (r *relay) doom(f *fault, exit time.Time) {
	r.bar, r.barEnds, r.fatal = f, exit, true
}

// drain passes the client's EOF on once the open calls are answered, since some servers drop them at EOF.
// Tool calls are waited for as long as the watchdog lets them run, and other requests for bootGrace.
func (r *relay) drain(s *server, now time.Time) {
	if !r.eof || len(r.held.frames) > 0 {
		return
	}
	awaited := r.calls.has(func(c *call) bool {
		return isToolCall(c) || isWork(c) && now.Sub(c.heard) < bootGrace
	})
	// A server that waits for the client would wait for ever.
	if awaited && !s.waitsForClient() {
		return
	}
	s.final = true
	r.stop(s, nil, r.patience())
}

// patience is how long a server has to exit by itself.
func (r *relay) patience() time.Duration {
	if r.opened {
		return exitGrace
	}
	return bootGrace
}

func (r *relay) finished(now time.Time) bool {
	s := r.server
	switch {
	case s == nil:
		return r.eof || r.fatal && !now.Before(r.barEnds)
	case r.quitting.IsZero():
		return false
	case s.ended.IsZero():
		return now.Sub(r.quitting) > cleanupLimit
	default:
		// The sandbox is gone, and only its last output waits for a client that does not read.
		return now.Sub(s.ended) > tick
	}
}
