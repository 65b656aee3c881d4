package menu

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
)

func runningRow(name string, until time.Time) running.Sandbox {
	return running.Sandbox{ID: "id-" + name, Name: name, Client: "cursor", Backend: "native", State: running.Running, ExpiresAt: &until}
}

func top(m Menu) (rows []Row) {
	for _, group := range m.Groups {
		rows = append(rows, group.Rows...)
	}
	return rows
}

func every(rows []Row) (all []Row) {
	for _, row := range rows {
		all = append(append(all, row), every(row.Rows)...)
	}
	return all
}

func offers(m Menu, verb Verb) (n int) {
	for _, row := range every(top(m)) {
		if row.Action.Verb == verb {
			n++
		}
	}
	return n
}

func flagged(entries ...guard.Entry) (v manage.Verdict) {
	for _, e := range entries {
		v.Attention = append(v.Attention, manage.Attention{Kind: manage.Unsandboxed, Name: e.Name, Client: e.Client, Entry: &e})
	}
	return v
}

func TestMenuReadsAsDocumented(t *testing.T) {
	now := time.Now()
	m := Build(State{
		Now:     now,
		Live:    running.Status{Sandboxes: []running.Sandbox{runningRow("github", now.Add(90*time.Minute)), {Name: "dozing", State: running.Asleep}}},
		Verdict: flagged(guard.Entry{Name: "weather", Client: "claude-desktop"}),
	})
	var got []string
	for _, row := range top(m) {
		got = append(got, row.Title)
	}
	want := []string{
		"Not protected: 1 server is not sandboxed", "Open", "github · Cursor · native · 1h 30m left", "⚠ weather · Claude Desktop · not sandboxed",
		"Sandbox all", "Kill all sandboxes", "Auto-sandbox", "Start at login", "Quit",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if offers(m, SandboxOne) != 0 || offers(m, Ignore) != 1 {
		t.Error("an entry out of reach should offer Ignore alone")
	}
}

func TestAnExperimentalBackendIsCalledSoInTheSummaryAndInItsRow(t *testing.T) {
	now, tier := time.Now(), backend.Label(backend.Seatbelt)
	sandbox := runningRow("notes", now.Add(time.Hour))
	sandbox.Backend, sandbox.Tier = backend.Seatbelt, tier
	m := Build(State{
		Now: now, Live: running.Status{Sandboxes: []running.Sandbox{sandbox}},
		Verdict: manage.Verdict{Protected: true, Sandboxed: 1, Caveats: map[backend.Caveat]int{backend.CaveatOf(backend.Seatbelt): 1}},
	})
	for _, text := range []string{m.Summary, top(m)[0].Title, top(m)[2].Title} {
		if !strings.Contains(text, "seatbelt (experimental)") {
			t.Errorf("got %q", text)
		}
	}
}

func TestUnsandboxedProcessesGetARowAndAKillSwitchOfTheirOwn(t *testing.T) {
	s := State{Live: running.Status{Paused: true}, Verdict: manage.Verdict{Paused: true, Bare: make([]bare.Process, 1), Attention: []manage.Attention{
		{Kind: manage.Process, Name: "db", Client: "cursor", Detail: "it is running; restart Cursor", Entry: &guard.Entry{}},
	}}}
	m := Build(s)
	if row := top(m)[3]; m.Icon != icons.Attention || row.Title != "⚠ db · Cursor · running unsandboxed" || row.Rows[1].Title != "Or restart Cursor" ||
		offers(m, EndBare) != 1 || offers(m, KillAllAndBare) != 1 || offers(Build(State{}), KillAllAndBare) != 0 {
		t.Errorf("got %s %+v", m.Icon, top(m))
	}
}

func TestKillSwitchBecomesResumeUnlessSomethingSurvived(t *testing.T) {
	for _, c := range []struct {
		paused, survivors bool
		kills, resumes    int
	}{{false, false, 1, 0}, {true, false, 0, 1}, {true, true, 1, 1}} {
		m := Build(State{Live: running.Status{Paused: c.paused}, Survivors: c.survivors, Busy: map[Action]bool{{Verb: SandboxAll}: true}})
		if offers(m, KillAll) != c.kills || offers(m, Resume) != c.resumes || offers(m, SandboxAll) != 0 || c.survivors && !strings.Contains(m.Summary, "may still be") {
			t.Errorf("%+v: got %+v", c, top(m))
		}
	}
}

func TestSixtySandboxesLeaveTheMenuShortAndEachKillable(t *testing.T) {
	s := State{Now: time.Now()}
	for i := range 60 {
		s.Live.Sandboxes = append(s.Live.Sandboxes, runningRow(fmt.Sprint(i), s.Now.Add(time.Hour)))
		s.Verdict.Attention = append(s.Verdict.Attention, flagged(guard.Entry{Name: fmt.Sprint(i), Fixable: true}).Attention...)
	}
	m := Build(s)
	if len(top(m)) > 21 || offers(m, Kill) != 60 || offers(m, SandboxOne) != 60 {
		t.Errorf("%d rows, %d to kill, %d to sandbox", len(top(m)), offers(m, Kill), offers(m, SandboxOne))
	}
	for i, empty := range Build(State{}).Groups {
		if full := m.Groups[i]; full.Room != empty.Room || len(full.Rows) > full.Room {
			t.Errorf("group %d outgrows the items set aside for it", i)
		}
	}
}

func TestCountdownIsRedrawnExactlyWhenItChanges(t *testing.T) {
	s := State{Now: time.Now()}
	s.Live.Sandboxes = []running.Sandbox{runningRow("a", s.Now.Add(61*time.Minute-time.Second/2))}
	title := func(at time.Time) string {
		s.Now = at
		return strings.TrimPrefix(top(Build(s))[2].Title, "a · Cursor · native · ")
	}
	var shown []string
	for now := s.Now; len(shown) < 1000 && !slices.Contains(shown, "ending"); {
		text, next := title(now), Build(s).Stale
		if seconds := !strings.HasSuffix(text, "m left"); next.IsZero() == seconds {
			t.Fatalf("%q is stale at %v", text, next)
		} else if !seconds {
			end := *s.Live.Sandboxes[0].ExpiresAt
			next = end.Add(-(end.Sub(now) - 1).Truncate(time.Minute))
		}
		if text != "ending" && (title(next.Add(-1)) != text || title(next) == text) {
			t.Fatalf("%q does not last until it is stale", text)
		}
		shown, now = append(shown, text), next
	}
	for i, want := range map[int]string{0: "1h 01m left", 2: "59m left", 51: "10m 00s left", 52: "9m 59s left", 650: "0m 01s left"} {
		if shown[i] != want {
			t.Errorf("redraw %d shows %q, want %q", i, shown[i], want)
		}
	}
}

func TestOtherPeoplesTextStaysOnOneShortLine(t *testing.T) {
	nasty := "a\nQuit\t\x00\x1b[2J\u202e" + strings.Repeat("x", 1000)
	v := flagged(guard.Entry{Name: nasty, Path: nasty, Reason: nasty, Command: []string{nasty}})
	for _, kind := range []manage.Kind{manage.Unreadable, manage.Process, manage.Failing} {
		v.Attention = append(v.Attention, manage.Attention{Kind: kind, Name: nasty, Detail: nasty, Entry: v.Attention[0].Entry})
	}
	m := Build(State{
		Live:    running.Status{Sandboxes: []running.Sandbox{{ID: "1", Name: nasty, Client: nasty, Backend: nasty, State: running.Starting}}},
		Verdict: v,
	})
	for _, row := range every(top(m)) {
		if len(row.Title) > 140 || strings.ContainsFunc(row.Title, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("got %q", row.Title)
		}
	}
}

func TestEntriesOfOneNameInOneFileCanBeToldApart(t *testing.T) {
	home := filepath.FromSlash("/home/me")
	for want, e := range map[string]guard.Entry{
		"In ~/.claude.json":            {Path: filepath.Join(home, ".claude.json")},
		"For ~/app, in ~/.claude.json": {Path: filepath.Join(home, ".claude.json"), Project: filepath.Join(home, "app")},
		"In ~/app/.mcp.json":           {Path: filepath.Join(home, "app", ".mcp.json"), Project: filepath.Join(home, "app")},
	} {
		rows := every(findingRows(State{Home: home, Verdict: flagged(e)}))
		if !slices.ContainsFunc(rows, func(row Row) bool { return filepath.ToSlash(row.Title) == want }) {
			t.Errorf("no %q in %+v", want, rows)
		}
	}
}
