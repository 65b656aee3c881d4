package relay

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// answerAsleep answers a request from the cache if no server has been started yet, and reports whether it did. Only
// its caller can start the first one, so the session holds still while the mutex is not held.
func (r *relay) answerAsleep(f jsonrpc.Frame) bool {
	if !r.Asleep {
		return false
	}
	r.mu.Lock()
	asleep := r.starts == 0
	r.mu.Unlock()
	return asleep && r.answerFrom(r.kept, f)
}

// lookup returns what was kept for a request, or nil.
type lookup func(handshake []byte, method string, params []byte) []byte

func (r *relay) kept(handshake []byte, method string, params []byte) []byte {
	return r.Cache.Get(question(handshake, method, params))
}

// answerFrom answers a request with what find has for it, and reports whether it did. No server may start meanwhile.
func (r *relay) answerFrom(find lookup, f jsonrpc.Frame) bool {
	if f.Batch || len(f.Messages) != 1 || f.Messages[0].Kind != jsonrpc.Request || !memorable(f.Messages[0].Method) {
		return false
	}
	r.arrive(f)
	c := newCall(&f.Messages[0])
	r.mu.Lock()
	free := !r.fatal && r.calls.byID[c.id.Key()] == nil
	handshake := r.session.handshake
	r.mu.Unlock()
	if !free || c.method == methodInitialize && handshake != nil {
		return false
	}
	kept := find(handshake, c.method, c.params)
	if result := gjson.GetBytes(kept, "result"); result.IsObject() {
		return r.retell(find, c, []byte(result.Raw))
	}
	refusal := gjson.GetBytes(kept, "error")
	if !refusal.IsObject() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client.post(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", c.id, refusal.Raw))
	if changeOf(c.method) != "" {
		r.noteTold(c, []byte(refusal.Raw))
	}
	return true
}

// retell gives the client a kept result, through the same pins as a live one, and reports whether they let it.
func (r *relay) retell(find lookup, c *call, result []byte) bool {
	shown, err := r.shown(c, result)
	if err != nil {
		return false // the server can speak for itself
	}
	rooted := c.method == methodInitialize && find(c.params, asksForRoots, nil) != nil

	r.mu.Lock()
	defer r.mu.Unlock()
	if isListen(c) {
		r.client.post(jsonrpc.NewNotification(methodAcknowledged, fmt.Appendf(nil, `{%s,"notifications":%s}`, subscription(c), result)))
		c.acknowledged = true
		r.calls.add(c)
	} else {
		r.client.post(jsonrpc.NewResult(c.id, shown))
	}
	if c.method == methodDiscover || changeOf(c.method) != "" && !hasCursor(c.params) {
		r.noteTold(c, result)
	}
	r.session.record(c, result)
	r.session.rooted = r.session.rooted || rooted
	if !r.opened {
		r.opened, r.openedAt, r.outcome.Err = true, time.Now(), nil
	}
	return true
}
