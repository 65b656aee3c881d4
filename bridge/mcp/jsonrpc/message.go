// Package jsonrpc reads JSON-RPC messages from a stream of lines without decoding or copying their bodies, and builds
// the few messages that the bridge sends itself.
package jsonrpc

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// Kind tells the three shapes of message apart.
type Kind int

// The zero Kind is a message too broken to tell.
const (
	Request Kind = iota + 1
	Notification
	Response
)

// Message points into the line that it was read from. Absent members are nil.
type Message struct {
	Raw    []byte
	Kind   Kind
	ID     ID
	Method string
	Params []byte
	Meta   []byte // params._meta
	Task   bool   // params.task is there
	Name   []byte // params.name, as it is spelled
	Result []byte
	Failed bool // result.isError is true
	Error  []byte

	Arrived time.Time // for the reader to set

	idAt int // where ID starts in Raw
}

// WithID returns the message, which must have an id, under another one.
func (m *Message) WithID(id ID) []byte {
	return slices.Concat(m.Raw[:m.idAt], []byte(id), m.Raw[m.idAt+len(m.ID):])
}

// ID is an id or a progress token as its sender spelled it. It is empty if absent or null.
type ID string

// StringID returns the id that is the string s.
func StringID(s string) ID { return ID(marshal(s)) }

// Key is the same for all spellings of one ID.
type Key string

// Key lets an answer be matched although the peer's JSON library has respelled the id, as "\u00e9" or 1.0.
func (id ID) Key() Key {
	switch raw := []byte(id); {
	case len(raw) >= 2 && raw[0] == '"':
		return Key(`"` + unquote(raw))
	case bytes.ContainsAny(raw, ".eE"):
		if f, err := strconv.ParseFloat(string(id), 64); err == nil {
			return Key(strconv.FormatFloat(f, 'f', -1, 64))
		}
	}
	return Key(id)
}

// unquote decodes a valid JSON string.
func unquote(raw []byte) string {
	var s string
	if bytes.IndexByte(raw, '\\') < 0 || json.Unmarshal(raw, &s) != nil {
		return string(raw[1 : len(raw)-1])
	}
	return s
}

// Frame is one line: a message, or a batch of them.
type Frame struct {
	Line     []byte
	Messages []Message
	Batch    bool
}

// Clone returns a frame that stays valid when its line is overwritten.
func (f Frame) Clone() Frame {
	return f.With(bytes.Clone(f.Line))
}

// With returns the frame of a line that was made from f's, and so arrived when that did.
func (f Frame) With(line []byte) Frame {
	next, _ := Parse(line) // no messages, if none is left
	for i := range next.Messages {
		next.Messages[i].Arrived = f.Messages[0].Arrived
	}
	return next
}

// Map returns the line to pass on, given what edit returns for each message: its Raw to keep it, other bytes to
// replace it, or nil to drop it. If all are kept the result is the original line, and if none it is nil.
func (f Frame) Map(edit func(*Message) []byte) []byte {
	kept, same := make([][]byte, 0, 1), true
	for i := range f.Messages {
		m := &f.Messages[i]
		out := edit(m)
		same = same && len(out) == len(m.Raw) && &out[0] == &m.Raw[0]
		if out != nil {
			kept = append(kept, bytes.TrimSuffix(out, newline))
		}
	}
	switch {
	case same:
		return f.Line
	case len(kept) == 0:
		return nil
	case f.Batch:
		return slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]\n"))
	default:
		return slices.Concat(kept[0], newline)
	}
}

var newline = []byte("\n")
