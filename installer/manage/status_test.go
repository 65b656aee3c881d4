package manage

import (
	"fmt"
	"testing"
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/policy/history"
)

func TestNothingSaysProtectedWhileAnythingIsUnknown(t *testing.T) {
	of := func(kind Kind) []Attention { return []Attention{{Kind: kind}} }
	for _, c := range []struct {
		verdict Verdict
		icon    icons.Icon
		summary string
	}{
		{Verdict{Protected: true}, icons.Protected, "No local servers found"},
		{Verdict{Protected: true, Exempt: 1}, icons.Protected, "None sandboxed, 1 exempt"},
		{Verdict{Protected: true, Sandboxed: 2, Exempt: 1, Attention: of(Refused)}, icons.Protected, "Protected: 2 servers sandboxed, 1 exempt"},
		{Verdict{Protected: true, Attention: of(Failing)}, icons.Attention, "Protected, but 1 server is failing"},
		{Verdict{Protected: true, Attention: of(ChangedTools)}, icons.Attention, "Protected, but 1 server has changes to review"},
		{Verdict{Protected: true, Attention: of(OutOfStep)}, icons.Attention, "Protected, but 1 allow-list is out of step"},
		{Verdict{Sandboxed: 9, Attention: of(Suspect)}, icons.Attention, "Not protected: 1 server is not sandboxed"},
		{Verdict{Sandboxed: 9, Attention: of(Unreadable)}, icons.Attention, "Not protected: 1 config cannot be read"},
		{Verdict{Protected: true, Paused: true}, icons.Paused, "Paused: no sandbox can start"},
		{Verdict{Paused: true, Attention: of(Unsandboxed)}, icons.Paused, "Paused, but 1 server is not sandboxed"},
		{Verdict{Paused: true, Attention: of(Process)}, icons.Attention, "Paused, but 1 server is running unsandboxed"},
	} {
		if icon, summary := c.verdict.Icon(), c.verdict.Summary(); icon != c.icon || summary != c.summary {
			t.Errorf("got %s %q, want %s %q", icon, summary, c.icon, c.summary)
		}
	}
}

func TestRefusalsAreRecentFewAndHaveAFix(t *testing.T) {
	now := time.Now()
	refusal := func(server, grant string, at time.Time) history.ServerRefusal {
		return history.ServerRefusal{Server: server, Refusal: history.Refusal{Kind: history.Host, What: "x.test", Grant: grant, At: at}}
	}
	all := []history.ServerRefusal{refusal("old", "x.test", now.Add(-48*time.Hour)), refusal("hopeless", "", now)}
	for i := range 20 {
		all = append(all, refusal("noisy", fmt.Sprint("h", i, ".test"), now))
	}
	got := refused(append(all, refusal("quiet", "x.test", now)), now)
	if len(got) != refusalsEach+1 || got[0].Name != "noisy" || got[refusalsEach].Command != "mcp-sandbox allow quiet --host x.test" {
		t.Errorf("got %+v", got)
	}
}
