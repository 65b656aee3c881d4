package relay

import (
	"bytes"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// Monitor knows what the latest sandbox can reach. It may look at files, so only AwaitsUser is called under the mutex.
type Monitor interface {
	// AwaitsUser reports whether the server waits for a person, who is signing in. It must not block.
	AwaitsUser() bool
	// Explain says what the sandbox refused that may have made a request fail, or returns "". The request was sent
	// at since and named values, and complaint is what the server answered. during says that it refused something since.
	Explain(since time.Time, values []string, complaint string) (note string, during bool)
	// Overlooked is Explain for a tool call whose answer admits to no failure.
	Overlooked(since time.Time, arguments []byte) string
	// Roots returns where the server sees each of the client's roots, or "" where it does not, and its other folders.
	Roots(paths []string) (seen, others []string)
}

// Bounds on what is looked at, so that a large message costs no more than it did.
const (
	longestArguments = 16 << 10
	longestValue     = 4 << 10
	mostValues       = 64
	longestFailure   = 1 << 20
	// longestExcuse is the longest result that is read for a failure that it does not admit to.
	longestExcuse = 4 << 10
)

// keptArguments returns what a tool call names, without its bulk.
func keptArguments(params []byte) []byte {
	if len(params) <= longestArguments {
		return bytes.Clone(params)
	}
	kept := []byte(`{"arguments":[]}`)
	gjson.GetBytes(params, "arguments").ForEach(func(_, value gjson.Result) bool {
		if len(value.Raw) <= longestValue {
			kept, _ = sjson.SetRawBytes(kept, "arguments.-1", []byte(value.Raw))
		}
		return len(kept) < longestArguments
	})
	return kept
}

// mayHaveFailed reports whether an answer is worth explaining.
func mayHaveFailed(c *call, m *jsonrpc.Message) bool {
	switch {
	case c.method == methodDiscover, c.method == methodPing, len(m.Raw) > longestFailure:
		return false
	case m.Error != nil:
		return true
	case !isToolCall(c):
		return false
	}
	return m.Failed || len(m.Result) <= longestExcuse && (soundsFailed(m.Result) || linksToLocalhost(m.Result))
}

// linksToLocalhost is for a page that the server serves, where the link leads nowhere unless the monitor opens its port.
func linksToLocalhost(result []byte) bool {
	return bytes.Contains(result, []byte("//localhost:")) || bytes.Contains(result, []byte("//127.0.0.1:"))
}

// soundsFailed is for servers that report a failure as a success. A false alarm only has the monitor look.
func soundsFailed(result []byte) bool {
	for _, word := range []string{"rror", "ERR", "ailed", "denied", "ENO", "ECONN", "EAI_", "EROFS", "not available", "not configured", "not authenticated"} {
		for rest := result; ; {
			before, after, found := bytes.Cut(rest, []byte(word))
			if !found {
				break
			}
			if !bytes.HasSuffix(before, []byte(`"isE`)) { // the key "isError" says nothing
				return true
			}
			rest = after
		}
	}
	return false
}

// explain returns an answer with the monitor's words added, and records the call.
func (r *relay) explain(c *call, m *jsonrpc.Message) []byte {
	message, content := gjson.GetBytes(m.Error, "message"), gjson.GetBytes(m.Result, "content")
	if !takesNote(m) || gjson.GetBytes(m.Error, "code").Int() == jsonrpc.CodeNoMethod {
		r.recordAnswer(c, m, false)
		return m.Raw
	}
	complaint := message.Str
	for _, text := range content.Get("#.text").Array() {
		if len(complaint) < longestValue {
			complaint += text.Str + "\n"
		}
	}
	note, during := r.Monitor.Explain(c.sent, valuesIn(gjson.GetBytes(c.arguments, "arguments"), nil), complaint[:min(len(complaint), longestValue)])
	r.recordAnswer(c, m, during)
	return withNote(m, note)
}

// overlooked gives an edit to each amendment that has none, or drops it, so that most answers are not parsed again.
func (r *relay) overlooked(amendments []amendment) (needed []amendment) {
	for _, a := range amendments {
		if a.edit != nil {
			needed = append(needed, a)
		} else if note := r.Monitor.Overlooked(a.call.sent, a.call.arguments); note != "" {
			needed = append(needed, amendment{a.call, func(_ *call, m *jsonrpc.Message) []byte { return withNote(m, note) }})
		}
	}
	return needed
}

// takesNote reports whether an answer has a place for more text.
func takesNote(m *jsonrpc.Message) bool {
	content := gjson.GetBytes(m.Result, "content")
	return gjson.GetBytes(m.Error, "message").Type == gjson.String || content.IsArray() || !content.Exists() && gjson.GetBytes(m.Result, "structuredContent").Exists()
}

// withNote adds a block after the server's own. A structured result stays as it is, since it must fit the tool's schema.
func withNote(m *jsonrpc.Message, note string) []byte {
	if note == "" || !takesNote(m) {
		return m.Raw
	}
	var edited []byte
	var err error
	if m.Error != nil {
		edited, err = sjson.SetBytes(m.Raw, "error.message", strings.TrimSpace(gjson.GetBytes(m.Error, "message").Str+"\n"+note))
	} else if !gjson.GetBytes(m.Result, "content").Exists() {
		edited, err = sjson.SetBytes(m.Raw, "result.content", []textContent{{"text", note}})
	} else {
		edited, err = sjson.SetBytes(m.Raw, "result.content.-1", textContent{"text", note})
	}
	if err != nil {
		return m.Raw
	}
	return edited
}

// valuesIn adds the strings in a call's arguments, with a host and its port made one.
func valuesIn(v gjson.Result, values []string) []string {
	if v.Type == gjson.String && len(v.Str) <= longestValue {
		return append(values, v.Str)
	}
	if v.Type != gjson.JSON {
		return values
	}
	if host, port := v.Get("host"), v.Get("port"); host.Type == gjson.String && port.Int() > 0 {
		values = append(values, "tcp://"+host.Str+":"+port.String())
	}
	v.ForEach(func(_, member gjson.Result) bool {
		values = valuesIn(member, values)
		return len(values) < mostValues
	})
	return values
}
