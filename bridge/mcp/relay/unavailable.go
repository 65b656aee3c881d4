package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"mcp-sandbox/internal/hint"
)

func isUnavailable(err error) bool {
	_, is := errors.AsType[Unavailable](err)
	return is
}

// seenQuestion is question without the client's name and capabilities, so that a client's update loses nothing.
func seenQuestion(handshake []byte, method string, params []byte) string {
	if method == methodInitialize {
		handshake, params = params, nil
	}
	version := cmp.Or(gjson.GetBytes(handshake, "protocolVersion").Str, gjson.GetBytes(params, "_meta."+metaVersion).Str)
	if rest, err := sjson.DeleteBytes(params, "_meta"); err == nil {
		params = rest
	}
	return fmt.Sprintf("%s %q %s", method, version, essence(params))
}

func (r *relay) keepSeen(method string, params, answer []byte) {
	if handshake := r.session.handshake; answer != nil {
		r.chore(func() { r.Seen.Keep(seenQuestion(handshake, method, params), answer) })
	}
}

func (r *relay) keptOrSeen(handshake []byte, method string, params []byte) []byte {
	if answer := r.kept(handshake, method, params); answer != nil {
		return answer
	}
	return r.Seen.Get(seenQuestion(handshake, method, params))
}

// standIn ends a start that was unavailable. It answers the held handshakes and lists with what the server said before,
// and fails the other requests. It reports false, and does nothing, if it has nothing to open a connection with: a made-up
// handshake would leave the client with no tools and no error.
func (r *relay) standIn(u Unavailable) bool {
	known := !r.Seen.Empty() || !r.Cache.Empty()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.opened && !known || !r.quitting.IsZero() {
		return false
	}
	r.Report.Event(hint.Text(u))
	// While r.server is set, later frames are held too, and so stay in order.
	for len(r.held.frames) > 0 {
		for _, f := range r.takeHeld() {
			r.mu.Unlock()
			answered := r.answerFrom(r.keptOrSeen, f)
			r.mu.Lock()
			if !answered {
				r.answerAlone(f, &fault{codeNoStart, u})
			}
		}
	}
	r.server, r.outcome.Code = nil, 1
	if !r.opened {
		r.outcome.Err = u
	}
	if !r.Asleep && !r.ran {
		select {
		case r.putOff <- u:
		default:
		}
	}
	return true
}

// startWhenBack makes up for the first start of a server that does not sleep, since it may have work to do unprompted.
func (r *relay) startWhenBack(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case u := <-r.putOff:
			for back := false; !back; back = u.Back(ctx) {
				if within(backEvery, ctx.Done()) {
					return
				}
			}
		}
		r.mu.Lock()
		if r.server == nil && !r.ran && r.barred(time.Now()) == nil {
			r.wake()
		}
		r.mu.Unlock()
	}
}
