package monitor

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/hint"
)

// answers knows what the server's answers have been made to say.
type answers struct {
	mu    sync.Mutex
	first time.Time       // when the first request that was explained was sent
	named map[string]bool // the IDs of refusals
}

// Overlooked is Explain for an answer that admits to no failure, as when a server takes a file that it lacks to be empty.
func (m *Monitor) Overlooked(since time.Time, arguments []byte) string {
	// A server that the catalog knows is spared the wait. What is heard too late is in its next answer.
	if !m.Policy.Traits().Egress || m.Policy.Known.Checked != "" && len(m.refusals())+len(m.Policy.Listen) == 0 {
		return ""
	}
	if m.sandbox != nil {
		m.sandbox.Settle()
		m.noteListeners()
	}
	refusals := slices.DeleteFunc(m.refusals(), func(b history.Refusal) bool {
		// A tracker that nothing can be done about is named once.
		again := !b.At.Before(since) && (b.Kind != history.Host || b.Grant != "")
		// So at most is an env file that the call does not mention, as many programs load one at every turn.
		if isEnvFile(b) && !bytes.Contains(arguments, []byte(".env")) {
			return !m.unnamed(b) || !m.mayNeed(b.What)
		}
		return passing(b) || strings.HasPrefix(b.Why, aRoot) || !again && !m.unnamed(b)
	})
	return m.note(since, refusals, "", "The answer above may be wrong or incomplete for that reason. ")
}

// passing reports whether b is a write that programs try in passing, as Python does with its caches.
func passing(b history.Refusal) bool {
	return b.Kind == history.Path && passingWrites().Covers(filepath.ToSlash(b.What))
}

// unnamed reports whether no answer has named a refusal, and the policy still has it.
func (m *Monitor) unnamed(b history.Refusal) bool {
	m.answers.mu.Lock()
	defer m.answers.mu.Unlock()
	return !m.answers.named[b.ID()] && (b.Grant == "" || m.stands(b))
}

// stands reports whether the user has yet to decide on a refusal.
func (m *Monitor) stands(b history.Refusal) bool {
	return len(history.History{Refusals: []history.Refusal{b}}.Standing(m.latest().policy)) > 0
}

// alwaysLacked reports whether each request may need b: a path that the server wanted before any, or its own port.
func (m *Monitor) alwaysLacked(b history.Refusal) bool {
	if b.Kind == history.Listen {
		return m.stands(b)
	}
	m.answers.mu.Lock()
	defer m.answers.mu.Unlock()
	return b.Kind == history.Path && b.Grant != "" && b.At.Before(m.answers.first)
}

// note returns what is added to the answer to a request: the refusals, what they may mean, and any limit that was hit.
func (m *Monitor) note(since time.Time, refusals []history.Refusal, complaint, meaning string) string {
	a := &m.answers
	a.mu.Lock()
	if a.first = cmp.Or(a.first, since); a.named == nil || len(a.named) > mostEvents {
		a.named = map[string]bool{}
	}
	for _, b := range refusals {
		a.named[b.ID()] = true
	}
	a.mu.Unlock()

	var lines []string
	if m.sandbox != nil {
		if err := m.sandbox.LimitSince(complaint); err != nil {
			m.TellOnce(hint.Text(err))
			lines = append(lines, "mcp-sandbox: "+hint.Text(err))
		}
		for _, port := range m.takenPorts() {
			lines = append(lines, fmt.Sprintf("mcp-sandbox: nothing can reach the server on localhost:%d, as that port is not free on this machine.", port))
		}
	}
	for _, b := range refusals[:min(len(refusals), mostNamed)] {
		lines = append(lines, fmt.Sprintf("mcp-sandbox: refused %s.", b))
	}
	if more := len(refusals) - mostNamed; more > 0 {
		lines = append(lines, fmt.Sprintf("mcp-sandbox: refused %d more.", more))
	}
	if slices.ContainsFunc(refusals, func(b history.Refusal) bool { return b.System == "" }) {
		lines = append(lines, meaning+"Only the user should decide whether to grant that. "+m.whereToDecide())
	} else if len(refusals) > 0 {
		lines = append(lines, meaning+"Only an administrator can change that.")
	}
	return strings.Join(lines, "\n")
}
