package relay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/hint"
)

// session is what a legacy client has set up, and believes that its server remembers.
// A modern client's only such state is its open listens.
type session struct {
	handshake     []byte // the params of the initialize that succeeded
	terms         terms
	initialized   bool
	rooted        bool              // a server has asked for the roots unprompted
	level         []byte            // the params of the last setLevel
	subscriptions map[string][]byte // the params of each subscribe, by URI
}

// record notes a call that succeeded.
func (s *session) record(c *call, result []byte) {
	switch c.method {
	case methodInitialize:
		s.handshake, s.terms = c.params, termsOf(result)
	case methodSetLevel:
		s.level = c.params
	case methodSubscribe:
		if s.subscriptions == nil {
			s.subscriptions = map[string][]byte{}
		}
		s.subscriptions[gjson.GetBytes(c.params, "uri").Str] = c.params
	case methodUnsubscribe:
		delete(s.subscriptions, gjson.GetBytes(c.params, "uri").Str)
	}
}

// terms are what a server's answer to initialize promised. A client cannot be told that they have changed.
type terms struct {
	version      string
	capabilities []string
	ours         bool // the relay answered in the stead of a server that it had never seen
}

func termsOf(result []byte) terms {
	return terms{
		version:      gjson.GetBytes(result, "protocolVersion").Str,
		capabilities: slices.Sorted(maps.Keys(gjson.GetBytes(result, "capabilities").Map())),
	}
}

// keptBy returns an error unless a client that was promised t can work with a server that offers next.
func (t terms) keptBy(next terms) error {
	if next.version != t.version && !t.ours {
		return fmt.Errorf("it speaks MCP %q, not %q", next.version, t.version)
	}
	for _, name := range t.capabilities {
		if !slices.Contains(next.capabilities, name) {
			return fmt.Errorf("it no longer offers %q", name)
		}
	}
	return nil
}

// replay brings a new server to where the last one was, and then lets it serve.
func (r *relay) replay(s *server) {
	s.phase = replaying
	if r.session.handshake == nil {
		r.restore(s)
		return
	}
	s.request(methodInitialize, r.session.handshake, func(m *jsonrpc.Message) {
		if s.phase != replaying {
			return
		}
		if refusal := m.Err(); refusal != nil {
			why := &fault{codeNoStart, fmt.Errorf("the new server refused the client's handshake: %.500q", refusal.Message)}
			r.backOff(why)
			r.stop(s, why, 0)
			return
		}
		r.remember(s, &call{method: methodInitialize, params: r.session.handshake}, m)
		if err := r.session.terms.keptBy(termsOf(m.Result)); err != nil {
			err = hint.Harmless(fmt.Errorf("the server has changed since the client connected: %w", err), "reconnect it in the client")
			r.outcome = Outcome{1, err}
			r.doom(&fault{codeNoStart, err}, s.since)
			r.stop(s, r.bar, 0)
			return
		}
		if r.session.initialized {
			s.in.post(jsonrpc.NewNotification(methodInitialized, nil))
		}
		r.restore(s)
	})
}

// restore repeats the log level and the subscriptions. It waits for the answers, as servers handle requests
// concurrently and the next call may depend on them.
func (r *relay) restore(s *server) {
	waiting := 1
	done := func() {
		waiting--
		if waiting == 0 && s.phase == replaying {
			s.phase, s.proven = serving, true
			r.release()
		}
	}
	hold := func() func() {
		waiting++
		return done
	}
	repeat := func(method string, params []byte) {
		done := hold()
		s.request(method, params, func(m *jsonrpc.Message) {
			if refusal := m.Err(); refusal != nil {
				r.Report.Event(fmt.Sprintf("the new server refused to repeat %s: %.500q", method, refusal.Message))
			}
			done()
		})
	}
	if r.session.rooted {
		r.awaitRoots(s, hold())
	}
	if r.session.level != nil {
		repeat(methodSetLevel, r.session.level)
	}
	for _, uri := range slices.Sorted(maps.Keys(r.session.subscriptions)) {
		s.worked = true
		repeat(methodSubscribe, r.session.subscriptions[uri])
	}
	r.recheck(s, hold)
	// A listen keeps its id, which its notifications carry. Its answer is the acknowledgement, if it had one before.
	for _, c := range r.calls.where(isListen) {
		s.in.post(jsonrpc.NewRequest(c.id, c.method, c.params))
		s.worked = s.worked || watchesResources(c)
		if c.acknowledged {
			s.relistening[c.id.Key()] = hold()
		}
	}
	done()
}

// relistened notes that a server has acknowledged or ended a listen.
func (s *server) relistened(key jsonrpc.Key) {
	if done := s.relistening[key]; done != nil {
		delete(s.relistening, key)
		done()
	}
}
