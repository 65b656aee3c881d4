package relay

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/jsonrpc"
)

// told is an answer that the client was given from memory.
type told struct {
	method         string
	params, answer []byte
}

// answerAsleep answers a request from memory if no server has been started yet, and reports whether it did. Only
// its caller can start the first one, so the session holds still while the mutex is not held.
func (r *relay) answerAsleep(f jsonrpc.Frame) bool {
	if !r.Asleep || f.Batch || len(f.Messages) != 1 || f.Messages[0].Kind != jsonrpc.Request || !memorable(f.Messages[0].Method) {
		return false
	}
	c := newCall(&f.Messages[0])
	r.mu.Lock()
	asleep, opening := r.starts == 0 && !r.fatal && r.calls.byID[c.id.Key()] == nil, r.session.opening
	r.mu.Unlock()
	if !asleep || c.method == methodInitialize && opening != nil {
		return false
	}
	answer := r.Memory.Recall(question(opening, c.method, c.params))
	result, line, err := r.retell(c, answer)
	if line == nil || err != nil {
		return false // the server can speak for itself
	}
	rooted := c.method == methodInitialize && r.Memory.Recall(question(c.params, asksForRoots, nil)) != nil

	r.mu.Lock()
	defer r.mu.Unlock()
	r.client.post(line)
	switch {
	case isListen(c) && result != nil:
		c.acknowledged = true
		r.calls.add(c)
	case c.method == methodDiscover && result != nil, changeOf(c.method) != "":
		r.told = slices.DeleteFunc(r.told, func(t told) bool { return t.method == c.method })
		r.told = append(r.told, told{c.method, c.params, answer})
	}
	if result == nil {
		return true
	}
	if r.session.record(c, result); !r.opened {
		r.opened, r.openedAt = true, time.Now()
	}
	r.session.rooted = r.session.rooted || rooted
	return true
}

// retell turns a kept answer into a line for the client, through the same pins as a live one.
func (r *relay) retell(c *call, answer []byte) (result, line []byte, err error) {
	if refusal := gjson.GetBytes(answer, "error"); refusal.IsObject() {
		return nil, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":%s}`+"\n", c.id, refusal.Raw), nil
	}
	kept := gjson.GetBytes(answer, "result")
	if !kept.IsObject() {
		return nil, nil, nil
	}
	result = []byte(kept.Raw)
	if isListen(c) {
		return result, jsonrpc.NewNotification(methodAcknowledged, fmt.Appendf(nil, `{%s,"notifications":%s}`, subscription(c), result)), nil
	}
	shown := result
	if r.pinned(c.method) {
		shown, err = r.Pins.Vet(c.method, c.params, result)
	}
	return result, jsonrpc.NewResult(c.id, shown), err
}

func subscription(listen *call) string {
	return fmt.Sprintf(`"_meta":{"io.modelcontextprotocol/subscriptionId":%s}`, listen.id)
}

// recheck asks a server that has just woken what the client was told in its name. Calls wait for the tools, so that
// none reaches a tool that has changed behind its pin: wait holds them until what it returns is called.
func (r *relay) recheck(s *server, wait func() (done func())) {
	for _, t := range r.told {
		if t.method == methodDiscover && r.session.opening != nil {
			continue // the client went on with the legacy opening
		}
		done := func() {}
		if t.method == methodList {
			done = wait()
		}
		s.request(t.method, t.params, func(m *jsonrpc.Message) {
			r.told = slices.DeleteFunc(r.told, func(other told) bool { return other.method == t.method })
			answer := keepable(t.method, m)
			if bytes.Equal(answer, t.answer) {
				done()
				return
			}
			if s.worked {
				answer = nil
			}
			r.keep(t.method, t.params, answer)
			if t.method != methodList {
				r.announce(changeOf(t.method))
				return
			}
			go r.toolsChanged(s, t.params, bytes.Clone(m.Result), done)
		})
	}
}

// toolsChanged shows the pins the live list, and puts the calls that have been waiting through their gate again.
func (r *relay) toolsChanged(s *server, params, result []byte, done func()) {
	if r.Pins != nil && result != nil {
		_, _ = r.Pins.Vet(methodList, params, result) // the client hears of an error when it lists again
	}
	r.mu.Lock()
	r.announce(changeOf(methodList))
	waiting := r.takeHeld()
	r.mu.Unlock()
	for i, f := range waiting {
		waiting[i] = r.gate(f)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range append(waiting, r.takeHeld()...) {
		r.held.add(f, time.Now())
	}
	if done(); s.phase == stopping && r.server != s {
		r.release() // it ended meanwhile, and found nothing held
	}
}

// announce tells the client that its list of tools, prompts or resources is out of date.
func (r *relay) announce(kind string) {
	if kind == "" {
		return
	}
	method := "notifications/" + kind + "/list_changed"
	if r.session.initialized {
		r.client.post(jsonrpc.NewNotification(method, nil))
	}
	for _, c := range r.calls.where(isListen) {
		if c.acknowledged && gjson.GetBytes(c.params, "notifications."+kind+"ListChanged").Bool() {
			r.client.post(jsonrpc.NewNotification(method, fmt.Appendf(nil, "{%s}", subscription(c))))
		}
	}
}
