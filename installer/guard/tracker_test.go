package guard

import (
	"strings"
	"testing"
	"time"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/enforce"
)

const config = "/home/me/.cursor/mcp.json"

func entry(name string, status installer.Status, command string) Entry {
	return Entry{Client: "cursor", Path: config, Name: name, Status: status, Fixable: true, fingerprint: command}
}

func holding(entries ...Entry) snapshot { return snapshot{entries: entries} }

func describe(events []Event) string {
	var words []string
	for _, event := range events {
		words = append(words, strings.TrimSpace(string(event.Kind)+" "+event.Name))
	}
	return strings.Join(words, ", ")
}

func TestEachPieceOfNewsIsToldOnce(t *testing.T) {
	var (
		a         = entry("a", installer.Unsandboxed, "1")
		changed   = entry("a", installer.Unsandboxed, "2")
		rewritten = entry("a", installer.Sandboxed, "3")
		exempt    = entry("a", installer.Exempt, "1")
		b         = entry("b", installer.Unsandboxed, "1")
		broken    = snapshot{unreadable: []Unreadable{{Path: config}}}
		failed    = snapshot{failed: true, unreadable: []Unreadable{{Path: "state"}}}
		stale     = snapshot{stale: []enforce.Stale{{Client: "codex", Detail: "a"}}}
		staler    = snapshot{stale: []enforce.Stale{{Client: "codex", Detail: "a, b"}}}
		reverted  = a
		undone    = a
	)
	reverted.Reverted, undone.Undone = true, true
	type step struct {
		after time.Duration
		seen  snapshot
		want  string
	}
	for name, steps := range map[string][]step{
		"saved again":      {{0, holding(a), "flagged a"}, {0, holding(a, b), "flagged b"}, {time.Hour, holding(b, a), ""}},
		"changed":          {{0, holding(a), "flagged a"}, {0, holding(changed), "flagged a"}},
		"exempt, changed":  {{0, holding(a), "flagged a"}, {0, holding(exempt), "cleared a"}, {0, holding(changed), "flagged a"}},
		"emptied a moment": {{0, holding(a), "flagged a"}, {time.Hour, holding(), ""}, {time.Second, holding(a), ""}, {time.Hour, holding(), ""}},
		"removed":          {{0, holding(a), "flagged a"}, {0, holding(), ""}, {goneFor, holding(), "cleared a"}, {0, holding(a), "flagged a"}},
		"half written":     {{0, holding(a), "flagged a"}, {0, broken, ""}, {goneFor, broken, ""}, {0, holding(a, b), "flagged b"}},
		"stays broken":     {{0, holding(a), "flagged a"}, {0, broken, ""}, {brokenFor, broken, "unreadable"}, {time.Hour, broken, ""}, {0, holding(a), ""}},
		"broken at start":  {{0, broken, "unreadable"}},
		"state unreadable": {{0, holding(a), "flagged a"}, {0, failed, ""}, {brokenFor, failed, "unreadable"}, {0, holding(a), ""}},
		"tampered":         {{0, holding(rewritten), ""}, {0, holding(entry("a", installer.Suspect, "3")), "flagged a"}},
		"reverted":         {{0, holding(rewritten), ""}, {0, holding(reverted), ""}, {revertedFor, holding(reverted), "flagged a"}, {0, holding(reverted), ""}},
		"list in passing":  {{0, holding(), ""}, {0, stale, ""}, {staleFor, holding(), ""}, {0, stale, ""}},
		"list stays stale": {{0, holding(), ""}, {0, stale, ""}, {staleFor, stale, "out-of-step"}, {0, failed, ""}, {time.Hour, stale, ""}, {staleFor, stale, ""}},
		"list gets worse":  {{0, stale, "out-of-step"}, {0, staler, ""}, {0, stale, ""}, {staleFor, stale, ""}, {0, staler, ""}, {staleFor, staler, "out-of-step"}},
		"undo seen midway": {{0, holding(rewritten), ""}, {0, holding(reverted), ""}, {0, holding(undone), "flagged a"}},
	} {
		t.Run(name, func(t *testing.T) {
			var tr tracker
			now := time.Now()
			for i, step := range steps {
				now = now.Add(step.after)
				if events, _ := tr.observe(step.seen, now); describe(events) != step.want {
					t.Fatalf("step %d: got %q, want %q", i, describe(events), step.want)
				}
			}
		})
	}
}

func TestABrokenConfigEndsTheAllClearWithNoFurtherSave(t *testing.T) {
	var tr tracker
	broken := snapshot{unreadable: []Unreadable{{Path: config}}}
	tr.observe(holding(entry("a", installer.Sandboxed, "1")), time.Now())
	_, recheck := tr.observe(broken, time.Now())
	tr.observe(broken, recheck)
	if got := tr.report().Trouble(); got != "1 config cannot be read" {
		t.Errorf("got %q", got)
	}
}
