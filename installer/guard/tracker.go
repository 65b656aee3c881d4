package guard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/enforce"
)

// What a save looks like halfway through is believed only once it has lasted.
const (
	goneFor   = 2 * time.Second // files are emptied or deleted, and then written
	brokenFor = 5 * time.Second
	// revertedFor is for undo, which writes the config just before it records that the user asked.
	revertedFor = 500 * time.Millisecond
	// staleFor is for commands that write a list and a config one after the other.
	staleFor = time.Second
)

// tracker turns a series of scans into events, so that each piece of news is told once.
type tracker struct {
	started     bool
	entries     map[place]Entry
	unreadable  map[string]Unreadable
	stale       []enforce.Stale
	unconfirmed map[sighting]time.Time // since when
}

// sighting is something that has been seen, but not for long.
type sighting struct {
	place
	wait time.Duration
}

// observe returns the news in a scan, and when to scan again to confirm a sighting.
func (t *tracker) observe(seen snapshot, now time.Time) (events []Event, recheck time.Time) {
	unconfirmed := map[sighting]time.Time{}
	lasted := func(at place, wait time.Duration) bool {
		since, known := t.unconfirmed[sighting{at, wait}]
		if !known {
			since = now
		}
		if !t.started || now.Sub(since) >= wait {
			return true
		}
		unconfirmed[sighting{at, wait}], recheck = since, earliest(recheck, since.Add(wait))
		return false
	}

	entries := map[place]Entry{}
	for _, e := range seen.entries {
		old, known := t.entries[e.place()]
		if e.Reverted && old.Status == installer.Sandboxed && !lasted(e.place(), revertedFor) {
			e = old
		}
		entries[e.place()] = e
		switch {
		case e.Status.Flagged() && (!known || old.Status != e.Status || old.fingerprint != e.fingerprint):
			events = append(events, Event{Flagged, e})
		case !e.Status.Flagged() && old.Status.Flagged():
			events = append(events, Event{Cleared, e})
		}
	}
	for _, old := range sorted(t.entries) {
		if _, there := entries[old.place()]; there {
			continue
		}
		if seen.couldNotRead(old.Path) || !lasted(old.place(), goneFor) {
			entries[old.place()] = old
		} else if old.Status.Flagged() {
			events = append(events, Event{Cleared, Entry{Client: old.Client, Path: old.Path, Project: old.Project, Name: old.Name}})
		}
	}

	unreadable := map[string]Unreadable{}
	if seen.failed {
		maps.Copy(unreadable, t.unreadable)
	}
	for _, u := range seen.unreadable {
		if _, told := t.unreadable[u.Path]; told {
			unreadable[u.Path] = u
		} else if lasted(place{path: u.Path}, brokenFor) {
			unreadable[u.Path] = u
			events = append(events, Event{Broken, Entry{Client: u.Client, Path: u.Path, Reason: u.Reason}})
		}
	}

	var stale []enforce.Stale
	for _, s := range seen.stale {
		if slices.Contains(t.stale, s) {
			stale = append(stale, s)
		} else if lasted(place{name: s.Detail}, staleFor) {
			stale = append(stale, s)
			events = append(events, Event{OutOfStep, Entry{Client: s.Client, Reason: s.Detail, Fix: installer.Fix{Does: s.Does, Command: s.Command}}})
		} else if i := slices.IndexFunc(t.stale, func(old enforce.Stale) bool { return old.Client == s.Client }); i >= 0 {
			stale = append(stale, t.stale[i])
		}
	}
	if !seen.failed {
		t.stale = stale
	}
	t.started, t.entries, t.unreadable, t.unconfirmed = true, entries, unreadable, unconfirmed
	return events, recheck
}

func (t *tracker) report() Report {
	r := Report{Entries: sorted(t.entries), Stale: t.stale}
	for _, e := range r.Entries {
		switch {
		case e.Status.Flagged():
			r.Flagged = append(r.Flagged, e)
		case e.Status == installer.Sandboxed:
			r.Sandboxed++
		case e.Status == installer.Exempt:
			r.Exempt++
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.unreadable)) {
		r.Unreadable = append(r.Unreadable, t.unreadable[path])
	}
	return r
}

func sorted(entries map[place]Entry) []Entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name))
	})
}
