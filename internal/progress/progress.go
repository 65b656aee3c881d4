// Package progress tells a terminal or the page what a long command is doing.
package progress

import (
	"fmt"
	"strings"
)

// Kind says how an event relates to those before it.
type Kind string

// The kinds.
const (
	Step    Kind = "step"    // the next piece of work begins
	Detail  Kind = "detail"  // news of the present step, which the next event outdates
	Warning Kind = "warning" // it must stay in view after the command has ended
)

// Event is one report. Its text may be a package's or an engine's, and only a warning's has line breaks.
type Event struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
	// A step is number N of Of. Both are 0 where steps are not counted.
	N  int `json:"n,omitempty"`
	Of int `json:"of,omitempty"`
}

// Func receives events, at times from several goroutines. A nil Func drops them.
type Func func(Event)

// Begin reports step n of of.
func (f Func) Begin(n, of int, format string, args ...any) {
	if f != nil {
		f(Event{Step, fmt.Sprintf(format, args...), n, of})
	}
}

// Write takes what pulls and installs print. Each line is a detail, but a write that starts with "warning: " is one warning.
func (f Func) Write(p []byte) (int, error) {
	text, warns := strings.CutPrefix(strings.TrimSpace(string(p)), "warning: ")
	switch {
	case f == nil:
	case warns:
		f(Event{Kind: Warning, Text: text})
	default:
		for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
			f(Event{Kind: Detail, Text: line})
		}
	}
	return len(p), nil
}
