package relay

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// Cache holds what this same server answered before. It reads files, so the relay never calls it under its mutex.
type Cache interface {
	// Get returns what was kept for a question, or nil.
	Get(question string) []byte
	// Keep stores a JSON value. With nil it forgets the question.
	Keep(question string, answer []byte)
	Forget()
	Empty() bool
}

const (
	// What is known of a server beside its answers.
	asksForRoots = "asks for roots"
	// Restless is the question that has an answer if the server speaks unprompted, and so must not start asleep.
	Restless = "restless"
)

// memorable reports whether a request leaves a server as it found it, or in a state that a replay restores.
func memorable(method string) bool {
	return method == methodInitialize || method == methodDiscover || method == methodSetLevel || method == methodListen || changeOf(method) != ""
}

func mayChangeServer(c *call) bool {
	return !memorable(c.method) && c.method != methodPing || isListen(c) && watchesResources(c)
}

// changeOf returns what a list's change is announced as, or "" for a method that is no list.
func changeOf(method string) string {
	switch method {
	case methodTools:
		return "tools"
	case methodPrompts:
		return "prompts"
	case methodResources, methodTemplates:
		return "resources"
	}
	return ""
}

// question names a request with all of the connection that its answer may depend on: the protocol's version and the
// client's capabilities, which a legacy client gave in its handshake and a modern one gives in each request.
func question(handshake []byte, method string, params []byte) string {
	if method == methodInitialize {
		handshake = nil
	}
	return fmt.Sprintf("%s %s %s", method, essence(handshake), essence(params))
}

// essence spells params in one way, without the tokens and trace ids that differ from one request to the next.
func essence(params []byte) string {
	members, meta := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	if len(params) > 0 && (json.Unmarshal(params, &members) != nil || members["_meta"] != nil && json.Unmarshal(members["_meta"], &meta) != nil) {
		return string(params)
	}
	maps.DeleteFunc(meta, func(key string, _ json.RawMessage) bool { return !strings.HasPrefix(key, "io.modelcontextprotocol/") })
	delete(members, "_meta")
	raw, _ := json.Marshal([]map[string]json.RawMessage{members, meta})
	return gjson.GetBytes(raw, `@pretty:{"sortKeys":true}`).Raw
}

// keepable returns an answer as it is kept, or nil if it might not hold for the next server. A cursor dies with its
// server.
func keepable(method string, m *jsonrpc.Message) []byte {
	if nextCursor(m.Result) != "" {
		return nil
	}
	return lasting(method, m)
}

// lasting is keepable for any page of a list. Of all errors only "no such method" is sure to come again.
func lasting(method string, m *jsonrpc.Message) []byte {
	if e := m.Err(); e != nil {
		// Legacy servers refuse the probe in several ways.
		const invalidParams = -32602
		unknown := e.Code == jsonrpc.CodeNoMethod || method == methodDiscover && (e.Code == jsonrpc.CodeInvalidRequest || e.Code == invalidParams)
		if !unknown || method == methodInitialize {
			return nil
		}
		return fmt.Appendf(nil, `{"error":%s}`, m.Error)
	}
	if kind := gjson.GetBytes(m.Result, "resultType").Str; kind != "" && kind != "complete" {
		return nil
	}
	return fmt.Appendf(nil, `{"result":%s}`, m.Result)
}

// chore does the memory's work outside the mutex, after the chores before it.
func (r *relay) chore(work func()) {
	if !r.quitting.IsZero() {
		return
	}
	before, done := r.chores, make(chan struct{})
	r.chores = done
	go func() {
		defer close(done)
		if before != nil {
			<-before
		}
		work()
	}()
}

func (r *relay) keep(method string, params, answer []byte) {
	handshake := r.session.handshake
	r.chore(func() { r.Cache.Keep(question(handshake, method, params), answer) })
	r.keepSeen(method, params, answer)
}

// forget is for a server that has failed: its next client must not be told that all is well.
func (r *relay) forget() { r.chore(r.Cache.Forget) }

// remember keeps the answer of a server that has done no work yet, as the next one will not have.
func (r *relay) remember(s *server, c *call, m *jsonrpc.Message) {
	if s.worked || !memorable(c.method) || isListen(c) {
		return
	}
	if !hasCursor(c.params) {
		r.keep(c.method, c.params, keepable(c.method, m))
	}
	if hasCursor(c.params) || nextCursor(m.Result) != "" {
		r.keepSeen(c.method, c.params, lasting(c.method, m))
	}
	if c.method == methodInitialize && strings.Contains(gjson.GetBytes(m.Result, "capabilities.experimental").Raw, "/channel") {
		r.noteRestless() // it is there to push messages
	}
}

// observe keeps what a server that has done no work says by itself.
func (r *relay) observe(s *server, m *jsonrpc.Message) {
	if s.worked || m.Kind == jsonrpc.Response {
		return
	}
	switch m.Method {
	case methodRoots:
		r.keep(asksForRoots, nil, []byte("true"))
	case methodAcknowledged:
		c := r.calls.byID[keyAt(m.Meta, metaSubscription)]
		if granted := gjson.GetBytes(m.Params, "notifications"); c != nil && isListen(c) && granted.IsObject() && !watchesResources(c) {
			r.keep(methodListen, c.params, fmt.Appendf(nil, `{"result":%s}`, granted.Raw))
		}
	case methodPing, methodCancelled, methodProgress, methodLog:
	default:
		if !strings.HasSuffix(m.Method, "/list_changed") && !s.restless {
			s.restless = true
			r.noteRestless()
		}
	}
}

func (r *relay) noteRestless() { r.chore(func() { r.Cache.Keep(Restless, []byte("true")) }) }

func watchesResources(listen *call) bool {
	return len(gjson.GetBytes(listen.params, "notifications.resourceSubscriptions").Array()) > 0
}
