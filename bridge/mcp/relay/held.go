package relay

import (
	"time"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// held is what the client sent while no server was ready for it.
type held struct {
	frames []jsonrpc.Frame
	bytes  int
	since  time.Time
}

func (h *held) add(f jsonrpc.Frame, now time.Time) {
	if len(h.frames) == 0 {
		h.since = now
	}
	h.frames = append(h.frames, f.Clone())
	h.bytes += len(f.Line)
}

func (r *relay) takeHeld() []jsonrpc.Frame {
	frames := r.held.frames
	r.held = held{}
	r.room.Broadcast()
	return frames
}

// release routes the held frames again, now that the server is ready or gone.
func (r *relay) release() {
	for _, f := range r.takeHeld() {
		// A tool may have been switched off while its call waited.
		if to, line := r.route(r.gate(f, r.Denials.Refuse)); line != nil {
			to.post(line)
		}
	}
	r.poke()
}

// refuseHeld is for a start that has failed.
func (r *relay) refuseHeld(why *fault) {
	if r.session.terms.ours && len(r.held.frames) == 0 {
		r.announce(changeOf(methodTools)) // a client with an empty list has nothing to call, and learns why only by listing again
	}
	for _, f := range r.takeHeld() {
		r.answerAlone(f, why)
	}
}
