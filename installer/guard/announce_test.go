package guard

import (
	"fmt"
	"strings"
	"testing"

	"mcp-sandbox/installer"
)

func TestManyFlagsMakeOneNotification(t *testing.T) {
	for _, c := range []struct {
		first          bool
		entries, wants int
	}{{true, 0, 0}, {true, 2, 1}, {false, 2, 2}, {false, 50, 1}} {
		u := Update{First: c.first}
		for i := range c.entries {
			e := entry(fmt.Sprint(i), installer.Unsandboxed, "1")
			u.Events, u.Report.Flagged = append(u.Events, Event{Flagged, e}), append(u.Report.Flagged, e)
		}
		if got := new(Guard).announce(u); len(got) != c.wants {
			t.Errorf("%+v: got %d", c, len(got))
		}
	}
}

func TestAStaleListIsAnnouncedWithItsFix(t *testing.T) {
	stale := Event{OutOfStep, Entry{Client: "codex", Reason: "why", Fix: installer.Fix{Does: "Run", Command: "this"}}}
	if got := new(Guard).announce(Update{First: true, Events: []Event{stale}}); len(got) != 1 || fmt.Sprint(got[0].Lines) != "[why Run: this]" {
		t.Errorf("got %d: %+v", len(got), got)
	}
}

func TestNewsOfAnExperimentalBackendSaysThatItIs(t *testing.T) {
	const caveat = "seatbelt (experimental)"
	step, entry := &installer.Step{Status: installer.Sandboxed, Result: installer.Rewritten, Caveat: caveat}, Entry{Status: installer.Sandboxed, Caveat: caveat}
	for _, got := range []string{
		strings.Join(outcome(&installer.Plan{Files: []*installer.FilePlan{{Steps: []*installer.Step{step, step}}}}).Lines, " "),
		strings.Join(results(map[Kind][]Entry{Sandboxed: {entry, {}}})[0].Lines, " "),
		Event{Sandboxed, entry}.sentence(), Event{Cleared, entry}.sentence(),
	} {
		if !strings.Contains(got, " on "+caveat) {
			t.Errorf("it says only %q", got)
		}
	}
}

func TestAnOutcomeClaimsNoMoreThanHappened(t *testing.T) {
	rewritten := &installer.Step{Name: "a", Status: installer.Sandboxed, Result: installer.Rewritten}
	for want, steps := range map[string][]*installer.Step{
		"Sandboxed a":                        {rewritten},
		"Could not sandbox b":                {rewritten, {Name: "b", Status: installer.Unsandboxed, Result: installer.Left}},
		"Could not sandbox c":                {{Name: "c", Status: installer.Suspect, Result: installer.Failing}},
		"Sandboxed, but failing to start: d": {rewritten, {Name: "d", Status: installer.Sandboxed, Result: installer.Failing}},
		"Nothing needed sandboxing":          {{Name: "e", Status: installer.Exempt, Result: installer.Unchanged}},
	} {
		if got := outcome(&installer.Plan{Files: []*installer.FilePlan{{Steps: steps}}}).Title; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
