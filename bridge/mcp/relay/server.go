package relay

import (
	"bytes"
	"context"
	"errors"
	"time"

	"mcp-sandbox/bridge/mcp/elicit"
	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// phase is where a server is in its life. The client's requests are held in all but serving.
type phase int

const (
	starting  phase = iota // there is no sandbox yet
	replaying              // it is being told the session so far
	serving
	suspect  // a call has timed out, and it has yet to show life
	stopping // it is ending, by itself or not
)

// server is one sandbox, from its start until its last line is read. The relay's mutex guards it.
type server struct {
	number  int
	phase   phase
	cancel  context.CancelFunc // calls off the start
	sandbox Sandbox
	in      *outlet
	gone    chan struct{} // closed when the sandbox has ended
	ended   time.Time

	asks        map[jsonrpc.Key]ask
	renames     bool // its requests get new ids, since an earlier server has used its own
	own         map[jsonrpc.Key]func(*jsonrpc.Message)
	ownSent     int
	relistening map[jsonrpc.Key]func() // what to do when a replayed listen stands again
	muted       map[jsonrpc.Key]bool   // progress tokens of calls that the client no longer waits for
	amendments  []amendment            // to the line being read
	rooted      func()                 // what to do when a replacement has been given the roots

	worked   bool          // it has been asked something that may have changed it
	resting  bool          // its sandbox has been told that no request is open
	restless bool          // it has spoken unprompted
	lead     time.Duration // how long it would have had since the handshake, if it had not slept

	proven bool      // it got as far as serving
	since  time.Time // when it began replaying, or became suspect
	reason *fault    // why the relay ends it
	killed bool
	final  bool // it is the last, so its exit code is the relay's
}

// mute drops later progress for a token. The set is bounded by forgetting: stray progress does little harm.
func (s *server) mute(token jsonrpc.Key) {
	if len(s.muted) >= maxOpen {
		clear(s.muted)
	}
	if token != "" {
		s.muted[token] = true
	}
}

// readServer carries a server's lines to the client.
func (r *relay) readServer(s *server) {
	lines := jsonrpc.NewReader(s.sandbox)
	for {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, jsonrpc.ErrTooLong) {
			break
		}
		frame, err := r.parse("server", line, err)
		if errors.Is(err, jsonrpc.ErrSyntax) && lines.Unfinished() {
			r.Report.Stray(line) // why the server ended tells its callers more
			continue
		} else if err != nil {
			r.refuseOutput(s, line, frame, err)
			continue
		}
		oneLine(frame.Line)

		r.mu.Lock()
		line = frame.Map(func(m *jsonrpc.Message) []byte { return r.fromServer(s, m) })
		amendments := s.amendments
		s.amendments = nil
		r.mu.Unlock()

		if amendments = r.overlooked(amendments); amendments != nil {
			line = amend(line, amendments)
		}
		if line != nil {
			r.client.send(line)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.phase != stopping {
		r.stop(s, nil, r.patience())
	}
}

// oneLine blanks the carriage returns inside a line of valid JSON. Java's and .NET's readers end a line at each, and
// would find a message of its own in what the relay took for a nested value.
func oneLine(line []byte) {
	for rest := bytes.TrimRight(line, "\r\n"); ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return
		}
		rest[i], rest = ' ', rest[i+1:]
	}
}

// amendment is work on the answer to a call that may read files, and so waits until the mutex is released.
type amendment struct {
	call *call
	edit func(*call, *jsonrpc.Message) []byte // nil if only the monitor can say whether there is any
}

func amend(line []byte, amendments []amendment) []byte {
	frame, err := jsonrpc.Parse(line)
	if err != nil {
		return nil // it has been parsed before; if this differs, the pins must not be passed by
	}
	byID := map[jsonrpc.Key]amendment{}
	for _, a := range amendments {
		byID[a.call.id.Key()] = a
	}
	return frame.Map(func(m *jsonrpc.Message) []byte {
		if a, ok := byID[m.ID.Key()]; ok && m.Kind == jsonrpc.Response {
			return a.edit(a.call, m)
		}
		return m.Raw
	})
}

// fromServer notes a message on its way to the client, and returns what to pass on.
func (r *relay) fromServer(s *server, m *jsonrpc.Message) []byte {
	r.observe(s, m)
	switch {
	case m.Kind == jsonrpc.Response:
		return r.response(s, m)
	case s.killed:
		return nil
	case m.Kind == jsonrpc.Request:
		r.asked = true
		// One that asks unprompted keeps the answer.
		if m.Method == methodRoots && !r.calls.has(isToolCall) {
			r.session.rooted = true
		}
		r.pokeAtEOF()
		r.room.Broadcast()
		return elicit.LabelRequest(s.ask(m))
	}
	switch m.Method {
	case methodProgress:
		token := keyAt(m.Params, "progressToken")
		if c := r.calls.byToken[token]; c != nil {
			c.heard, c.spoiled = time.Now(), nil
			r.recovered(s)
		} else if s.muted[token] {
			return nil
		}
	case methodAcknowledged:
		if c := r.calls.byID[keyAt(m.Meta, metaSubscription)]; c != nil && isListen(c) {
			s.relistened(c.id.Key())
			if c.acknowledged {
				return nil
			}
			c.acknowledged = true
		}
	case methodCancelled:
		key := keyAt(m.Params, "requestId")
		if line := s.withdraw(key, m); line != nil {
			return line
		}
		if c := r.calls.byID[key]; c != nil && isListen(c) {
			if s.reason != nil {
				return nil
			}
			r.calls.take(key)
			s.relistened(key)
		}
	}
	return m.Raw
}

func (r *relay) response(s *server, m *jsonrpc.Message) []byte {
	if m.ID == "" {
		return m.Raw
	}
	key := m.ID.Key()
	if then := s.own[key]; then != nil {
		delete(s.own, key)
		then(m)
		return nil
	}
	c := r.calls.byID[key]
	// A listen outlives a server that the relay retires, so that server's goodbye is not passed on.
	if c == nil || isListen(c) && s.reason != nil {
		return nil
	}
	r.calls.take(key)
	s.relistened(key)
	r.rest(s)
	if m.Error == nil {
		r.session.record(c, m.Result)
	}
	// A refused probe opens nothing: the client goes on to initialize.
	if m.Error == nil || c.method != methodDiscover {
		r.opened, r.crashes, r.outcome.Err = true, 0, nil
		r.fared(nil)
	}
	if c.method != methodPing {
		r.used = wall(time.Now())
	}
	switch {
	case m.Error == nil && pinned(c.method):
		s.amendments = append(s.amendments, amendment{c, r.vet})
	case mayHaveFailed(c, m):
		s.amendments = append(s.amendments, amendment{c, r.explain})
	case isToolCall(c):
		if r.recordAnswer(c, m, false); !c.task {
			s.amendments = append(s.amendments, amendment{call: c})
		}
	}
	if m.Error == nil && c.method == methodTools && !hasCursor(c.params) {
		r.noteTold(c, m.Result)
	}
	r.remember(s, c, m)
	r.recovered(s)
	if !r.calls.has(isToolCall) { // each look goes through all that are open
		r.pokeAtEOF()
	}
	if empty := r.promisedList(c, m); empty != nil {
		return empty
	}
	if c.forms {
		return elicit.LabelResponse(m.Raw)
	}
	return m.Raw
}

func (r *relay) pokeAtEOF() {
	if r.eof {
		r.poke()
	}
}

// request sends s a request of the relay's own. Then is called under the mutex with the answer.
func (s *server) request(method string, params []byte, then func(*jsonrpc.Message)) {
	s.ownSent++
	id := s.id("own", s.ownSent)
	s.own[id.Key()] = then
	s.in.post(jsonrpc.NewRequest(id, method, params))
}
