package relay

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/elicit"
	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// call is a request of the client that a server has been given and has not answered.
type call struct {
	id     jsonrpc.ID
	method string
	token  jsonrpc.Key // for progress
	modern bool
	task   bool
	params []byte // kept only if the request may have to be replayed, or the pins need them
	order  uint64

	arrived time.Time
	tool    string

	forms    bool       // it is modern, and its client shows forms
	progress jsonrpc.ID // its token, as spelled

	sent      time.Time
	arguments []byte // of a tool call, to explain a failure by

	heard        time.Time // when it was sent, or last showed life
	acknowledged bool      // for a listen: the client has been told that it stands
	spoiled      *spoiled
}

func newCall(m *jsonrpc.Message) *call {
	c := &call{id: m.ID, method: m.Method, task: m.Task, arrived: m.Arrived}
	if isToolCall(c) {
		c.tool = bounded(gjson.ParseBytes(m.Name).Str)
	}
	if m.Meta != nil {
		c.token = keyAt(m.Meta, "progressToken")
		c.modern = gjson.GetBytes(m.Meta, metaVersion).Exists()
		c.forms = elicit.HasForms(gjson.GetBytes(m.Meta, metaCapabilities))
		c.progress = jsonrpc.ID(gjson.GetBytes(m.Meta, "progressToken").Raw)
	}
	if memorable(m.Method) || m.Method == methodSubscribe || m.Method == methodUnsubscribe {
		c.params = bytes.Clone(m.Params)
	}
	return c
}

// calls holds the open calls. Only the one who takes a call out may answer it, so none is answered twice.
type calls struct {
	byID    map[jsonrpc.Key]*call
	byToken map[jsonrpc.Key]*call
	added   uint64
}

func newCalls() calls {
	return calls{byID: map[jsonrpc.Key]*call{}, byToken: map[jsonrpc.Key]*call{}}
}

func (cs *calls) add(c *call) {
	cs.added++
	c.order = cs.added
	cs.byID[c.id.Key()] = c
	if c.token != "" {
		cs.byToken[c.token] = c
	}
}

// take removes and returns a call, or nil.
func (cs *calls) take(key jsonrpc.Key) *call {
	c := cs.byID[key]
	delete(cs.byID, key)
	if c != nil && cs.byToken[c.token] == c {
		delete(cs.byToken, c.token)
	}
	return c
}

// has reports whether a call matches. It is asked at each answer, so it stops at the first.
func (cs *calls) has(match func(*call) bool) bool {
	for _, c := range cs.byID {
		if match(c) {
			return true
		}
	}
	return false
}

// where returns the calls that match, oldest first.
func (cs *calls) where(match func(*call) bool) []*call {
	var found []*call
	for _, c := range cs.byID {
		if match(c) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b *call) int { return cmp.Compare(a.order, b.order) })
	return found
}

// A listen stays open by design and outlives sandboxes. Every other call is work that someone waits for.
func isListen(c *call) bool   { return c.method == methodListen }
func isWork(c *call) bool     { return c.method != methodListen }
func isToolCall(c *call) bool { return c.method == methodCall }
