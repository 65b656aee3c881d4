package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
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

// emptyLists are the results of a server that has nothing.
var emptyLists = map[string]string{
	methodTools: `{"tools":[]}`, methodPrompts: `{"prompts":[]}`, methodResources: `{"resources":[]}`, methodTemplates: `{"resourceTemplates":[]}`,
}

// answerUnseen answers for a server that has never been seen, and reports whether it did. A client takes a failed handshake
// as final, so it gets one of ours, with the cause, and empty lists until the server has run. None of that is kept or pinned.
// A probe for the modern protocol fails, since the server may not have that, and the client goes on to initialize.
func (r *relay) answerUnseen(f jsonrpc.Frame, u Unavailable) bool {
	if f.Batch || len(f.Messages) != 1 || f.Messages[0].Kind != jsonrpc.Request {
		return false
	}
	c := newCall(&f.Messages[0])
	result := []byte(emptyLists[c.method])
	switch {
	case c.method == methodInitialize && !r.opened && len(c.params) > 0:
		result = ownHandshake(gjson.GetBytes(c.params, "protocolVersion").Str, u)
		r.session.record(c, result)
		r.session.terms = terms{ours: true}
		r.opened, r.openedAt, r.outcome.Err = true, time.Now(), nil
	case r.session.terms.ours && !r.ran && len(result) > 0:
		r.noteTold(c, result)
	default:
		return false
	}
	r.client.post(jsonrpc.NewResult(c.id, result))
	return true
}

// promisedList returns the answer that replaces m, if the server lacks a list that our own handshake has offered.
func (r *relay) promisedList(c *call, m *jsonrpc.Message) []byte {
	if !r.session.terms.ours || emptyLists[c.method] == "" || m.Error == nil || m.Err().Code != jsonrpc.CodeNoMethod {
		return nil
	}
	return jsonrpc.NewResult(m.ID, []byte(emptyLists[c.method]))
}

func ownHandshake(version string, u Unavailable) []byte {
	cause, _, _ := strings.Cut(u.Error(), ": ")
	result := []byte(`{"capabilities":{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}},` +
		`"serverInfo":{"name":"mcp-sandbox","version":"0"}}`)
	for _, member := range [][2]string{
		{"protocolVersion", version}, {"serverInfo.title", cause},
		{"instructions", "mcp-sandbox: when this connection was opened, the server could not be started (" + cause + "). " +
			"If it lists no tools, the user must start the container engine, and may have to reconnect this server."},
	} {
		result, _ = sjson.SetBytes(result, member[0], member[1]) // the paths are fixed
	}
	return result
}

// standIn ends a start that was unavailable. It answers the held handshakes and lists with what the server said before,
// and fails the other requests. It reports false, and does nothing, if the relay is quitting.
func (r *relay) standIn(u Unavailable) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.quitting.IsZero() {
		return false
	}
	r.Report.Event(hint.Text(u))
	// While r.server is set, later frames are held too, and so stay in order.
	for len(r.held.frames) > 0 {
		for _, f := range r.takeHeld() {
			r.mu.Unlock()
			answered := r.answerFrom(r.keptOrSeen, f)
			r.mu.Lock()
			if !answered && !r.answerUnseen(f, u) {
				r.answerAlone(f, &fault{codeNoStart, u})
			}
		}
	}
	r.server, r.outcome.Code = nil, 1
	if !r.opened {
		r.outcome.Err = u
	}
	if (!r.Asleep || r.session.terms.ours) && !r.ran {
		select {
		case r.putOff <- u:
		default:
		}
	}
	return true
}

// startWhenBack makes up for the first start of a server that does not sleep, since it may have work to do unprompted,
// and of one whose tools the client has yet to see.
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
