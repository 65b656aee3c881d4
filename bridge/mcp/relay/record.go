package relay

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// Ending is how a tool call ended.
type Ending string

// The endings.
const (
	endOK      Ending = "ok"
	endError   Ending = "error"
	endRefused Ending = "refused" // the relay declined to pass it on
	endTimeout Ending = "timeout"
)

// Ended is all that is told of a tool call. Its names are as the client spelled them.
type Ended struct {
	Arrived      time.Time
	Client, Tool string
	Ending       Ending
}

// longestName bounds the names that are kept for an Ended.
const longestName = 1024

func bounded(name string) string { return strings.Clone(name[:min(len(name), longestName)]) }

// arrive stamps a frame of the client's, and notes what the client calls itself.
func (r *relay) arrive(f jsonrpc.Frame) {
	now := time.Now()
	for i := range f.Messages {
		m := &f.Messages[i]
		if m.Arrived = now; r.clientName.Load() != nil {
			continue
		}
		name := gjson.GetBytes(m.Meta, metaClient+".name").Str
		if m.Method == methodInitialize {
			name = gjson.GetBytes(m.Params, "clientInfo.name").Str
		}
		if name != "" {
			r.clientName.Store(new(bounded(name)))
		}
	}
}

// record is for whoever ends c, which may be nil or no tool call.
func (r *relay) record(c *call, ending Ending) {
	if c == nil || !isToolCall(c) {
		return
	}
	ended := Ended{Arrived: c.arrived, Tool: c.tool, Ending: ending}
	if name := r.clientName.Load(); name != nil {
		ended.Client = *name
	}
	r.Record(ended)
}

// answer fails a call that is not among the open ones, and records that.
func (r *relay) answer(c *call, why *fault, outcome string) {
	switch {
	case why.code == codeTimeout:
		r.record(c, endTimeout)
	case outcome == notRun && (why.code == codeRefused || why.code == codeStopped):
		r.record(c, endRefused)
	default:
		r.record(c, endError)
	}
	r.client.post(why.answer(c, outcome))
}

// recordUnanswered is for the calls that are left when the relay exits.
func (r *relay) recordUnanswered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.calls.where(isToolCall) {
		r.record(r.calls.take(c.id.Key()), endError)
	}
	for key, p := range r.parked {
		delete(r.parked, key)
		r.record(p.call, endError)
	}
}
