package relay

import (
	"bytes"
	"context"
	"slices"

	"mcp-sandbox/bridge/jsonrpc"
)

const methodList = "tools/list"

// Pins decide what a client sees of a server's tools and instructions. They may read files, so the relay never
// calls them under its mutex.
type Pins interface {
	// Vet returns what the client may see of the result of an opening or a tool list.
	Vet(method string, params, result []byte) ([]byte, error)
	// Refuse returns why a tool call must not be passed on, or nil.
	Refuse(params []byte) error
	// AwaitRelease returns true when a tool is no longer withheld, and false when ctx ends.
	AwaitRelease(context.Context) bool
}

// notePinned marks an answer that the pins must see before the client does.
func (r *relay) notePinned(s *server, c *call, m *jsonrpc.Message) {
	if m.Error == nil && r.pinned(c.method) {
		s.pinned = append(s.pinned, c)
	}
}

func (r *relay) pinned(method string) bool {
	return r.Pins != nil && (method == methodList || method == methodInitialize || method == methodDiscover)
}

// vet returns a line of the server with its answers to calls as the pins let them through.
func (r *relay) vet(line []byte, calls []*call) []byte {
	frame, err := jsonrpc.Parse(line)
	if err != nil {
		return nil
	}
	return frame.Map(func(m *jsonrpc.Message) []byte {
		i := slices.IndexFunc(calls, func(c *call) bool { return m.Kind == jsonrpc.Response && c.id.Key() == m.ID.Key() })
		if i < 0 {
			return m.Raw
		}
		result, err := r.Pins.Vet(calls[i].method, calls[i].params, m.Result)
		switch {
		case err != nil:
			r.Report.Event(err.Error())
			return (&fault{codeRefused, err}).answer(calls[i], "")
		case bytes.Equal(result, m.Result):
			return m.Raw
		}
		return jsonrpc.NewResult(m.ID, result)
	})
}

// gate answers the calls to withheld tools, and returns the rest of a client's frame.
func (r *relay) gate(f jsonrpc.Frame) jsonrpc.Frame {
	if r.Pins == nil {
		return f
	}
	refused := false
	line := f.Map(func(m *jsonrpc.Message) []byte {
		if m.Method != methodCall {
			return m.Raw
		}
		err := r.Pins.Refuse(m.Params)
		if err == nil {
			return m.Raw
		}
		if refused = true; m.Kind == jsonrpc.Request {
			r.client.post((&fault{codeRefused, err}).answer(newCall(m), notRun))
		}
		return nil
	})
	if refused {
		f, _ = jsonrpc.Parse(line) // no messages, if none is left
	}
	return f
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

// announceReleases has the client list the tools again after an approval.
func (r *relay) announceReleases(ctx context.Context) {
	for r.Pins != nil && r.Pins.AwaitRelease(ctx) {
		r.mu.Lock()
		r.announce(changeOf(methodList))
		r.mu.Unlock()
	}
}
