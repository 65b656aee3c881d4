package relay

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"time"
	"unicode/utf8"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/hint"
)

// parse reads a line, or the outline of one that was too long. Bytes that are not UTF-8 become U+FFFD, as lenient
// peers would read them; a strict one would drop the line, and leave its request open.
func (r *relay) parse(whose string, line []byte, tooLong error) (jsonrpc.Frame, error) {
	frame, err := jsonrpc.Parse(line)
	if tooLong != nil {
		return frame, tooLong
	}
	if err != nil || utf8.Valid(line) {
		return frame, err
	}
	r.Report.Event("a line from the " + whose + " is not valid UTF-8; it was passed on with U+FFFD for the bad bytes")
	return jsonrpc.Parse(bytes.ToValidUTF8(line, []byte("\ufffd")))
}

// refuseOutput tells whoever waits on a line of the server that cannot be passed on.
func (r *relay) refuseOutput(s *server, line []byte, f jsonrpc.Frame, err error) {
	why := unreadable("server", err)
	if errors.Is(err, jsonrpc.ErrTooLong) {
		r.Report.Event(why.err.Error())
	} else {
		r.Report.Stray(line)
		why = &fault{codeRefused, hint.Harmless(why.err, "report it to the server's author; mcp-sandbox logs has the line")}
	}
	if !slices.ContainsFunc(f.Messages, func(m jsonrpc.Message) bool { return m.Kind != 0 }) {
		if id, ok := jsonrpc.Resembles(line); ok {
			r.doubt(id, why)
		}
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range f.Messages {
		switch m := &f.Messages[i]; m.Kind {
		case jsonrpc.Request:
			s.refuse(m.ID, why)
		case jsonrpc.Response:
			if s.own[m.ID.Key()] != nil {
				refusal, _ := json.Marshal(why.wire(""))
				r.response(s, &jsonrpc.Message{Kind: jsonrpc.Response, ID: m.ID, Error: refusal})
			} else if c := r.calls.take(m.ID.Key()); c != nil {
				r.fail(c, why, hasRun)
				r.pokeAtEOF()
			}
		}
	}
}

// spoiled is a line that may have been a call's answer, or a log line that quotes it.
type spoiled struct {
	at  time.Time
	why *fault
}

// doubt gives the true answer of a call a short while to come. With no id, the call must be the only open one.
func (r *relay) doubt(id jsonrpc.ID, why *fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.calls.byID[id.Key()]
	if id == "" {
		if open := r.calls.where(isWork); len(open) == 1 {
			c = open[0]
		}
	}
	if c != nil && c.spoiled == nil {
		c.spoiled = &spoiled{time.Now(), why}
	}
}

// failSpoiled fails the calls that have been silent since their answer seemed to come.
func (r *relay) failSpoiled(s *server, now time.Time) {
	for _, c := range r.calls.where(func(c *call) bool { return c.spoiled != nil }) {
		if now.Sub(c.spoiled.at) >= spoiledGrace && now.Sub(c.heard) >= spoiledGrace {
			r.fail(r.calls.take(c.id.Key()), c.spoiled.why, mayHaveRun)
			s.mute(c.token)
		}
	}
}
