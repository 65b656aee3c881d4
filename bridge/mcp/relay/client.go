package relay

import (
	"errors"
	"slices"
	"time"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// readClient carries the client's lines to the server.
func (r *relay) readClient() {
	lines := jsonrpc.NewReader(r.In)
	for more := true; more; more = r.awaitRoom() {
		line, err := lines.Next()
		if err != nil && !errors.Is(err, jsonrpc.ErrTooLong) {
			break
		}
		r.Report.Received(line)
		switch frame, err := r.parse("client", line, err); {
		case err != nil:
			r.arrive(frame)
			r.mu.Lock()
			r.refuseLine(frame, unreadable("client", err))
			r.mu.Unlock()
		case !r.answerAsleep(frame):
			frame = r.withRoots(r.forms.FromClient(frame))
			if r.arrive(frame); !r.park(frame) {
				r.forward(frame)
			}
		}
	}
	<-r.endQuestions()
	r.mu.Lock()
	r.eof = true
	r.mu.Unlock()
	r.poke()
}

// forward sends what the pins let through of a frame to the server, or leaves it among the held ones.
func (r *relay) forward(f jsonrpc.Frame) {
	r.gating.Lock()
	f = r.gate(f, r.refusal)
	r.mu.Lock()
	to, line := r.route(f)
	r.mu.Unlock()
	r.gating.Unlock()
	if line != nil {
		to.send(line)
	}
}

// awaitRoom waits while much is held or unwritten, and reports whether the client's next line is still wanted.
func (r *relay) awaitRoom() bool {
	r.client.settle()
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.held.bytes > r.mostHeld() {
		r.room.Wait()
	}
	return r.quitting.IsZero()
}

// mostHeld makes room for one more line while the server waits for the client, whose answer may come behind it.
func (r *relay) mostHeld() int {
	if r.server != nil && r.server.waitsForClient() {
		return maxBacklog + jsonrpc.MaxLine
	}
	return maxBacklog
}

// route returns what to send to which server, unless the frame was held or answered.
func (r *relay) route(f jsonrpc.Frame) (*outlet, []byte) {
	now := time.Now()
	needsServer := slices.ContainsFunc(f.Messages, r.needsServer)
	if r.server == nil || r.fatal {
		if bar := r.barred(now); bar != nil || !needsServer {
			r.answerAlone(f, bar)
			return nil, nil
		}
		r.wake()
	}
	s := r.server
	if needsServer {
		r.used = wall(now)
		if s.phase == serving {
			s.resting = false
			s.sandbox.Review(true)
		}
		// A request must not go to a sandbox whose end is only not noticed yet.
		r.enforce(s, now)
		r.retireOutdated(s)
	}
	// Answers never wait: a server may need them to finish its handshake.
	if s.phase != serving && slices.ContainsFunc(f.Messages, func(m jsonrpc.Message) bool { return m.Kind != jsonrpc.Response }) {
		r.held.add(f, now)
		return nil, nil
	}
	return s.in, f.Map(func(m *jsonrpc.Message) []byte { return r.fromClient(s, m, now) })
}

// needsServer leaves out pings, or a client that sends them would keep every sandbox alive.
func (r *relay) needsServer(m jsonrpc.Message) bool {
	return m.Kind == jsonrpc.Request && (m.Method != methodPing || !r.opened)
}

// fromClient notes a message on its way to s, and returns what to pass on.
func (r *relay) fromClient(s *server, m *jsonrpc.Message, now time.Time) []byte {
	switch m.Kind {
	case jsonrpc.Response:
		return s.answered(m)
	case jsonrpc.Notification:
		if c := r.notified(m); c != nil {
			s.mute(c.token)
		}
		return m.Raw
	}
	c := newCall(m)
	switch {
	case r.calls.byID[m.ID.Key()] != nil:
		f := fault{jsonrpc.CodeInvalidRequest, errors.New("a request with this id is still open")}
		r.answer(c, &f, notRun)
		return nil
	case len(r.calls.byID) >= maxOpen:
		r.answer(c, tooManyOpen(), notRun)
		return nil
	}
	c.heard, c.sent = now, now
	if isToolCall(c) {
		c.arguments = keptArguments(m.Params)
	}
	r.calls.add(c)
	s.worked = s.worked || mayChangeServer(c)
	delete(s.muted, c.token)
	return m.Raw
}

// notified notes a notification of the client, and returns the call that it cancels, if any.
func (r *relay) notified(m *jsonrpc.Message) *call {
	switch m.Method {
	case methodInitialized:
		r.session.initialized = true
	case methodCancelled:
		c := r.calls.take(keyAt(m.Params, "requestId"))
		r.record(c, endError)
		return c
	case methodCall: // with no id, so no answer will tell how it went
		r.record(newCall(m), endError)
	}
	return nil
}

// answerAlone deals with a frame that no server will see. Why may be nil if nothing in it needs one.
func (r *relay) answerAlone(f jsonrpc.Frame, why *fault) {
	for i := range f.Messages {
		switch m := &f.Messages[i]; {
		case m.Kind == jsonrpc.Notification:
			r.notified(m)
		case r.needsServer(*m):
			r.fail(newCall(m), why, notRun)
		case m.Kind == jsonrpc.Request:
			r.client.post(jsonrpc.NewResult(m.ID, []byte("{}")))
		}
	}
}

// fail answers a call that is not, or no longer, among the open ones.
func (r *relay) fail(c *call, why *fault, outcome string) {
	r.answer(c, why, outcome)
	if !r.fatal || !r.quitting.IsZero() {
		return
	}
	// The client now knows why the relay exits, unless this was a probe: it ignores that error and sends initialize.
	wait := tick
	if c.method == methodDiscover {
		wait = linger
	}
	r.barEnds = time.Now().Add(wait)
}

// refuseLine tells whoever waits on a line of the client that cannot be passed on.
func (r *relay) refuseLine(f jsonrpc.Frame, why *fault) {
	r.Report.Event(why.err.Error())
	unknown := len(f.Messages) == 0
	for i := range f.Messages {
		switch m := &f.Messages[i]; m.Kind {
		case jsonrpc.Request:
			r.answer(newCall(m), why, notRun)
		case jsonrpc.Response:
			if r.server != nil {
				r.server.failAsk(m.ID.Key(), why)
			}
		case jsonrpc.Notification:
		default:
			unknown = true
		}
	}
	if unknown {
		r.client.post(jsonrpc.NewError("", why.wire("")))
	}
}
