package relay

import (
	"bytes"
	"context"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/hint"
)

// Pins decide what a client sees of a server's tools and instructions. They may read files, so the relay never
// calls them under its mutex.
type Pins interface {
	// Vet returns what the client may see of a result. It changes only openings and tool lists.
	Vet(method string, params, result []byte) ([]byte, error)
	// Refuse returns why a tool call must not be passed on, or nil.
	Refuse(params []byte) error
	// AwaitRelease returns true when a tool is no longer withheld, and false when ctx ends.
	AwaitRelease(context.Context) bool
}

// Denials keep away the tools that the user has switched off. Refuse must be cheap, as it is called under the mutex too.
type Denials interface {
	// Hide returns what the client may see of a page of tools.
	Hide(page []byte) []byte
	Refuse(params []byte) error
	// AwaitChange returns true when other tools are switched off than the client knows, and false when ctx ends.
	AwaitChange(context.Context) bool
}

// shown returns what the client may see of a result. The pins see all of it.
func (r *relay) shown(c *call, result []byte) ([]byte, error) {
	result, err := r.Pins.Vet(c.method, c.params, result)
	if err == nil && c.method == methodTools {
		result = r.Denials.Hide(result)
	}
	return result, err
}

// refusal returns why a tool call must not be passed on, or nil.
func (r *relay) refusal(params []byte) error {
	if err := r.Denials.Refuse(params); err != nil {
		return err
	}
	return r.Pins.Refuse(params)
}

// pinned reports whether the pins must see a result before the client does.
func pinned(method string) bool {
	return method == methodTools || method == methodInitialize || method == methodDiscover
}

// vet returns an answer as the pins let it through.
func (r *relay) vet(c *call, m *jsonrpc.Message) []byte {
	result, err := r.shown(c, m.Result)
	switch {
	case err != nil:
		r.Report.Event(hint.Text(err))
		return (&fault{codeRefused, err}).answer(c, "")
	case bytes.Equal(result, m.Result):
		return m.Raw
	}
	return jsonrpc.NewResult(m.ID, result)
}

// gate answers the tool calls that have a refusal, and returns the rest of a client's frame.
func (r *relay) gate(f jsonrpc.Frame, refusal func(params []byte) error) jsonrpc.Frame {
	refused := false
	line := f.Map(func(m *jsonrpc.Message) []byte {
		if m.Method != methodCall {
			return m.Raw
		}
		err := refusal(m.Params)
		if err == nil {
			return m.Raw
		}
		refused = true
		if m.Kind == jsonrpc.Request {
			r.answer(newCall(m), &fault{codeRefused, err}, notRun)
		} else {
			r.record(newCall(m), endRefused)
		}
		return nil
	})
	if refused {
		return f.With(line)
	}
	return f
}

// announceTools has the client list the tools again after each change.
func (r *relay) announceTools(ctx context.Context, awaitChange func(context.Context) bool) {
	for awaitChange(ctx) {
		r.mu.Lock()
		r.announce(changeOf(methodTools))
		r.mu.Unlock()
	}
}
