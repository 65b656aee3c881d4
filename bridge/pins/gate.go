package pins

import (
	"context"
	"errors"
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
	var names []string
	for _, m := range members(gjson.ParseBytes(params)) {
		if loosely(m.key.Str) == "name" {
			names = append(names, m.value.String())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refresh(); err != nil || s.terms.Mode == Warn {
		return err
	}
	for _, name := range names {
		// The model reads this, so it holds no word of the server's, and asks for the user.
		var why error
		switch p := s.record.Tools[name]; {
		case s.terms.Mode == Strict && (p == nil && s.record.Listed && !slices.Contains(s.terms.Expected, name) || p != nil && p.New):
			why = errors.New("this tool is new, and is withheld until the user approves it")
		case p != nil && p.Changed != "" && !s.shown[name], s.withheld[name] != nil:
			why = errors.New("this tool has changed since it was pinned, and is withheld until the user approves it")
		default:
			continue
		}
		return hint.With(why, "ask the user to %s", s.remedy())
	}
	return nil
}

// AwaitRelease returns true once a tool that was withheld from this connection has been approved, and false once ctx
// ends.
func (s *Session) AwaitRelease(ctx context.Context) bool {
	for {
		var look <-chan time.Time
		if s.keepFlags() {
			look = time.After(time.Second)
		}
		select {
		case <-s.released:
			return true
		case <-s.withholding:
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
			if p := s.record.Tools[name]; p != nil && p.Changed == "" && !p.accepts(defs[0]) {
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
				s.record.Tools[name].Changed = s.withheld[name][0]
			}
			return true
		})
	}
	return withholds
}
