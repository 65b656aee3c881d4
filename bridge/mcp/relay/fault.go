package relay

import (
	"errors"
	"fmt"

	"mcp-sandbox/bridge/mcp/jsonrpc"
	"mcp-sandbox/internal/hint"
)

// The relay's error codes lie outside the range that JSON-RPC and MCP reserve.
const (
	codeNoStart = -31001
	codeLost    = -31002
	codeTimeout = -31003
	codeRefused = -31004
	codeStopped = -31005
)

// fault is why the relay answers a request itself.
type fault struct {
	code int
	err  error
}

// faultOf gives err that code, unless the user caused it.
func faultOf(code int, err error) *fault {
	if _, byUser := errors.AsType[Stop](err); byUser {
		code = codeStopped
	}
	return &fault{code, err}
}

// What a client needs to know before it tries again.
const (
	notRun     = "The request was not run."
	mayHaveRun = "The request may have run, and was not sent again."
	hasRun     = "The request has run."
)

// wire is the fault as a model may read it, which with Claude Code goes for a failed handshake too. A next step is for the
// user alone unless it is marked: a model with a shell would take it, and so lift the kill switch in the user's place.
func (f *fault) wire(outcome string) *jsonrpc.Error {
	next := hint.Of(f.err)
	if next != "" && !hint.IsHarmless(f.err) {
		next = "only the user can change this: `mcp-sandbox status` or the server's log tells them how"
	}
	text := "mcp-sandbox: " + f.err.Error()
	if outcome != "" {
		text += "\n" + outcome
	}
	if next != "" {
		text += "\nhint: " + next
	}
	return &jsonrpc.Error{Code: f.code, Message: text, Data: []byte(`{"source":"mcp-sandbox"}`)}
}

// answer fails a call. A tool call gets a failed result, which clients show to the model and an error they may not.
func (f *fault) answer(c *call, outcome string) []byte {
	e := f.wire(outcome)
	if c.method == methodCall && !c.task && (f.code != codeNoStart || isUnavailable(f.err)) && f.code != jsonrpc.CodeInvalidRequest && f.code != jsonrpc.CodeParse {
		return toolError(c.id, e.Message, c.modern)
	}
	return jsonrpc.NewError(c.id, e)
}

// unreadable is the fault for a line that Reader or Parse refused.
func unreadable(whose string, err error) *fault {
	code := jsonrpc.CodeInvalidRequest
	switch {
	case errors.Is(err, jsonrpc.ErrTooLong):
		code, err = codeRefused, hint.Harmless(err, "ask for or send less at a time")
	case errors.Is(err, jsonrpc.ErrSyntax):
		code = jsonrpc.CodeParse
	}
	return &fault{code, fmt.Errorf("a line from the %s is %w", whose, err)}
}

func tooManyOpen() *fault {
	return &fault{codeRefused, hint.Harmless(fmt.Errorf("%d requests are open already", maxOpen), "wait for their answers")}
}
