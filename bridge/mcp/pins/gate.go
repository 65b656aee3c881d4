package pins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/internal/hint"
)

// Refuse returns why a tools/call with these params must not reach the server, or nil. While nothing is withheld,
// it does not look at them.
func (s *Session) Refuse(params []byte) error {
	if !s.gated.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refresh(); err != nil || s.terms.WarnOnly {
		return err
	}
	for _, name := range namesIn(gjson.ParseBytes(params)) {
		if err := s.refusal(name); err != nil {
			return err
		}
	}
	return nil
}

// refusal is read by the model, so it holds no word of the server's, and asks for the user.
func (s *Session) refusal(name string) error {
	p := s.record.Tools[name]
	isNew := p == nil && s.record.Listed && !slices.Contains(s.terms.Expected, name) || p != nil && p.New
	var why string
	switch {
	// The names of dropped tools are not kept: there may be any number, and some are not text.
	case p == nil && s.dropped, s.eclipsed[name]:
		return hint.Harmless(errors.New("this tool could not be pinned, and is withheld"), "tell the user, who finds why in the server's log")
	case isNew && s.terms.Strict:
		why = "is new"
	case p != nil && p.Changed != "" && !s.shown[name], s.withheld[name] != nil:
		why = "has changed since it was pinned"
	default:
		return nil
	}
	return hint.With(fmt.Errorf("this tool %s, and is withheld until the user approves it", why), "ask the user to %s", s.remedy())
}

// AwaitRelease returns true once a tool that was withheld from this connection has been approved, and false once ctx
// ends.
func (s *Session) AwaitRelease(ctx context.Context) bool {
	for {
		var look <-chan time.Time
		withholding := s.withholding
		if s.keepFlags() {
			look, withholding = time.After(time.Second), nil // not at each page of a list
		}
		select {
		case <-s.released:
			return true
		case <-withholding:
		case <-look:
		case <-ctx.Done():
			return false
		}
	}
}

// keepFlags reports whether anything is withheld. It flags that again if the flag has gone because another
// connection's server, or a cache, still says the old thing: the user could not approve it otherwise.
func (s *Session) keepFlags() bool {
	unflagged := func() (names []string) {
		for name, defs := range s.withheld {
			if p := s.record.Tools[name]; p != nil && p.Changed == "" && !p.accepts(defs[0], s.terms.Home) {
				names = append(names, name)
			}
		}
		return names
	}
	s.mu.Lock()
	withholds := len(s.withheld) > 0
	lost := withholds && s.refresh() == nil && unflagged() != nil
	s.mu.Unlock()
	if lost {
		_ = s.update(func() bool { // a file that cannot be read is reported at the next call
			for _, name := range unflagged() {
				p := s.record.Tools[name]
				s.record.count(p, -1)
				p.Changed = s.withheld[name][0]
				s.record.count(p, 1)
			}
			return true
		})
	}
	return withholds
}
