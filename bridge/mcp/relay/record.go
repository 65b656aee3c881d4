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
	endRefused Ending = "refused" // the relay declined to pass it on, or it ran, and failed on a refusal
	endTimeout Ending = "timeout"
)

// Ended is all that is told of a tool call. Its names are as the client spelled them.
type Ended struct {
	Arrived      time.Time
	Client, Tool string
	Ending       Ending
	Ran          bool // though it is refused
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
func (r *relay) record(c *call, ending Ending) { r.recordAs(c, Ended{Ending: ending}) }

// recordAnswer is for a call that the server has answered. refusal says that the sandbox refused something meanwhile.
func (r *relay) recordAnswer(c *call, m *jsonrpc.Message, refusal bool) {
	switch {
	case m.Error == nil && !m.Failed:
		r.record(c, endOK)
	case refusal:
		r.recordAs(c, Ended{Ending: endRefused, Ran: true})
	default:
		r.record(c, endError)
	}
}

func (r *relay) recordAs(c *call, ended Ended) {
	if c == nil || !isToolCall(c) {
		return
	}
	ended.Arrived, ended.Tool = c.arrived, c.tool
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
