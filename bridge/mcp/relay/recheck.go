package relay

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// mostPages keeps a list without end from holding up a new server.
const mostPages = 100

// told is an answer that the client has and the next server may no longer give: one from the cache, until a server
// has been asked, and the first page of the tools for good.
type told struct {
	method string
	params []byte
	sum    uint64 // of the result or the error; 0 once a server has said otherwise
}

func (r *relay) noteTold(c *call, body []byte) {
	r.told = slices.DeleteFunc(r.told, func(t *told) bool { return t.method == c.method })
	r.told = append(r.told, &told{c.method, c.params, maphash.Bytes(r.seed, body)})
}

func (r *relay) confirms(m *jsonrpc.Message, t *told) bool {
	body := m.Result
	if m.Error != nil {
		body = m.Error
	}
	return maphash.Bytes(r.seed, body) == t.sum && nextCursor(m.Result) == ""
}

// recheck asks a new server for what the client was told before it started. Calls wait for the tools, so that none
// reaches a tool that has changed behind its pin: hold keeps them back until what it returns is called.
func (r *relay) recheck(s *server, hold func() (done func())) {
	for _, t := range r.told {
		switch {
		case t.method == methodTools:
			r.recheckTools(s, t, hold())
		case t.method == methodDiscover && r.session.handshake != nil: // the client went on with the legacy handshake
		default:
			s.request(t.method, t.params, func(m *jsonrpc.Message) {
				r.told = slices.DeleteFunc(r.told, func(other *told) bool { return other == t })
				if !r.confirms(m, t) {
					r.correct(s, t, m)
					r.announce(changeOf(t.method))
				}
			})
		}
	}
}

func (r *relay) recheckTools(s *server, t *told, done func()) {
	s.request(methodTools, t.params, func(m *jsonrpc.Message) {
		if r.confirms(m, t) {
			done()
			return
		}
		t.sum = 0
		r.correct(s, t, m)
		go r.vetPages(s, t.params, bytes.Clone(m.Result), mostPages, done)
	})
}

// correct replaces a kept answer, or drops it if the next server might not give this one.
func (r *relay) correct(s *server, t *told, m *jsonrpc.Message) {
	if s.worked {
		r.keep(t.method, t.params, nil)
	} else {
		r.keep(t.method, t.params, keepable(t.method, m))
	}
}

// vetPages shows the pins a page of tools, which is nil if the server refused it, and then the pages that follow.
func (r *relay) vetPages(s *server, params, page []byte, left int, done func()) {
	if page != nil {
		_, _ = r.Pins.Vet(methodTools, params, page) // the client hears of an error when it lists again
	}
	// Some servers end a list with an empty cursor, and answer that with the first page again.
	cursor := nextCursor(page)
	next, err := sjson.SetRawBytes(params, "cursor", []byte(cursor))
	if cursor == "" || cursor == gjson.GetBytes(params, "cursor").Raw || left == 1 || err != nil {
		r.toolsChanged(s, done)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.request(methodTools, next, func(m *jsonrpc.Message) { go r.vetPages(s, next, bytes.Clone(m.Result), left-1, done) })
}

// toolsChanged tells the client, and puts the calls that have been waiting through the pins' gate again.
func (r *relay) toolsChanged(s *server, done func()) {
	r.gating.Lock()
	defer r.gating.Unlock()
	r.mu.Lock()
	r.announce(changeOf(methodTools))
	since := r.held.since
	waiting := r.takeHeld()
	r.mu.Unlock()

	for i, f := range waiting {
		waiting[i] = r.gate(f, r.refusal)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range waiting {
		r.held.add(f, since)
	}
	done()
	if r.server != s {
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
