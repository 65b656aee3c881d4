package guard

import (
	"fmt"
	"os"
	"slices"
	"time"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/enforce"
	"mcp-sandbox/installer/guard/watch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// round is what Run keeps from one look to the next.
type round struct {
	*Guard
	watcher *watch.Watcher
	tracker tracker
	pacer   pacer
	blind   bool // something cannot be watched, and the user has been told

	rewriting bool
	rewritten chan []Event // the failures of the rewrite that has just ended
}

// look scans once, and returns what the user is to know and when to look again.
func (r *round) look(now time.Time, failures []Event) (Update, time.Time) {
	update := Update{First: !r.tracker.started}
	seen, period := r.scan()
	var recheck time.Time
	update.Events, recheck = r.tracker.observe(seen, now)
	update.Report = r.tracker.report()
	update.Events = r.pacer.account(update.Events, failures, update.Report, r.rewriting)

	next := earliest(now.Add(period), recheck)
	if r.auto.Load() && !r.rewriting {
		due, later := r.pacer.due(seen, now)
		next = earliest(next, later)
		if len(due) > 0 {
			r.rewriting = true
			go func() { r.rewritten <- r.sandboxUnasked(due) }()
		}
	}
	return update, next
}

func (r *round) scan() (seen snapshot, period time.Duration) {
	report, err := r.installer.Scan(installer.Selection{})
	if err != nil {
		return failedScan(r.dir, err), blindRescan
	}
	seen = snapshotOf(r.installer, report)
	err = r.watcher.Set(slices.Concat(report.WatchFiles, seen.listFiles), report.WatchDirs)
	if err != nil && !r.blind {
		r.warn(hint.With(fmt.Errorf("looking every %v, since changes cannot be watched: %w", blindRescan, err),
			"on Linux, raise fs.inotify.max_user_watches and max_user_instances; elsewhere, the limit on open files"))
	}
	if r.blind = err != nil; r.blind {
		return seen, blindRescan
	}
	return seen, rescan
}

// Look returns what a guard that started now would know. It needs no guard, and disturbs none.
func Look(dir state.Dir) Report {
	var t tracker
	in := installer.New(dir)
	if report, err := in.Scan(installer.Selection{}); err != nil {
		t.observe(failedScan(dir, err), time.Now())
	} else {
		t.observe(snapshotOf(in, report), time.Now())
	}
	return t.report()
}

func failedScan(dir state.Dir, err error) snapshot {
	return snapshot{failed: true, unreadable: []Unreadable{{Path: dir.Root, Reason: hint.Text(err)}}}
}

// snapshot is one scan.
type snapshot struct {
	entries    []Entry
	unreadable []Unreadable
	stale      []enforce.Stale
	listFiles  []string             // those on which stale depends
	saved      map[string]time.Time // when each file was last written
	failed     bool                 // nothing could be read
}

func (s snapshot) couldNotRead(path string) bool {
	return s.failed || slices.ContainsFunc(s.unreadable, func(u Unreadable) bool { return u.Path == path })
}

func snapshotOf(in *installer.Installer, report *installer.Report) snapshot {
	seen := snapshot{saved: map[string]time.Time{}}
	if lists, err := in.AllowLists(); err == nil { // or else the next scan fails too
		seen.stale, seen.listFiles = lists.OutOfStep()
	}
	for _, file := range report.Files {
		if file.Error != "" {
			seen.unreadable = append(seen.unreadable, Unreadable{file.Client, file.Path, file.Error})
		}
		if info, err := os.Stat(file.Path); err == nil {
			seen.saved[file.Path] = info.ModTime()
		}
		for _, s := range file.Servers {
			e := Entry{
				Client: file.Client, Path: file.Path, Project: s.Project, Name: s.Name, Status: s.Status, Reason: s.Reason,
				Reverted: s.Reverted, Undone: s.Undone, Fixable: s.Fixable, Disabled: s.Disabled, Policy: s.Policy, Caveat: s.Caveat,
				Launches: func() []clients.Process { return in.Launches(s) }, Barred: s.Barred, fingerprint: s.Fingerprint,
			}
			if s.Status.Flagged() {
				e.Command, e.Fix = s.Masked(), report.Fix(s)
			}
			seen.entries = append(seen.entries, e)
		}
	}
	return seen
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
