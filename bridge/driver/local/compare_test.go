//go:build linux

package local

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"mcp-sandbox/bridge/guest/wire"
)

func TestComparisonTellsTheHostsFolderFromAnother(t *testing.T) {
	top := t.TempDir()
	for _, name := range []string{"state/guest", "state/home/a", "notes/todo", "notes/done"} {
		path := filepath.Join(top, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Mkdir(filepath.Join(top, "empty"), 0o700); err != nil {
		t.Fatal(err)
	}
	stale := func(s *wire.Sight) { s.Modified = s.Modified.Add(-time.Minute) }
	elsewhere := func(s *wire.Sight) { stale(s); s.Device++ }
	copied := func(s *wire.Sight) { s.Changed = s.Changed.Add(time.Hour) }
	sshfs := func(s *wire.Sight) { s.Modified = s.Modified.Truncate(time.Second); s.Changed = s.Modified }
	byFUSE := func(s *wire.Sight) { elsewhere(s); s.Shared = true }
	missing := func(s *wire.Sight) { *s = wire.Sight{} }
	closed := func(s *wire.Sight) { s.Closed = true }
	readOnly := func(s *wire.Sight) { s.ReadOnly = true }
	type view map[string]func(*wire.Sight)
	// apart puts the whole folder on a device that shows nothing else, with a change to it and to each entry.
	apart := func(folder, todo, done func(*wire.Sight)) view {
		moved := func(change func(*wire.Sight)) func(*wire.Sight) {
			return func(s *wire.Sight) { change(s); s.Device = 1 }
		}
		return view{"notes": moved(folder), "notes/todo": moved(todo), "notes/done": moved(done)}
	}
	asIs := func(*wire.Sight) {}
	for name, test := range map[string]struct {
		share    string
		readOnly bool
		seen     view
		want     []FaultKind
	}{
		"the same":                     {share: "notes"},
		"through sshfs":                {share: "notes", seen: apart(sshfs, stale, stale)},
		"in use":                       {share: "notes", seen: apart(stale, stale, asIs)},
		"our own folder out of date":   {share: "notes", seen: view{"state/home": stale, "state/home/a": stale}},
		"a file out of date":           {share: "notes/todo", seen: view{"notes/todo": stale}},
		"read-only, as it is meant":    {share: "notes", readOnly: true, seen: view{"notes": readOnly}},
		"another file":                 {share: "notes/todo", seen: view{"notes/todo": elsewhere}, want: []FaultKind{Other}},
		"all out of date, beside ours": {share: "notes", seen: view{"notes": stale, "notes/todo": stale, "notes/done": stale}},
		"all out of date, by FUSE":     {share: "notes", seen: apart(byFUSE, byFUSE, byFUSE)},
		"empty and out of date":        {share: "empty", seen: view{"empty": stale}},
		"empty and elsewhere":          {share: "empty", seen: view{"empty": elsewhere}, want: []FaultKind{Other}},
		"empty only in the share":      {share: "notes", seen: apart(byFUSE, missing, missing), want: []FaultKind{Other}},
		"another folder":               {share: "notes", seen: apart(stale, stale, stale), want: []FaultKind{Other}},
		"a copy":                       {share: "notes", seen: apart(copied, copied, copied), want: []FaultKind{Other}},
		"the folder above a share":     {share: "notes", seen: view{"notes": elsewhere}, want: []FaultKind{Other}},
		"shared read-only":             {share: "notes", seen: view{"notes": readOnly}, want: []FaultKind{ReadOnly}},
		"under another owner":          {share: "notes", seen: view{"state/home": closed}, want: []FaultKind{Closed}},
		"a socket":                     {share: "notes/todo", seen: view{"notes/todo": func(s *wire.Sight) { s.Dead = true }}, want: []FaultKind{Dead}},
	} {
		c := comparison{state: filepath.Join(top, "state"), asUser: true, look: func(paths []string) (sights []wire.Sight, _ error) {
			for _, path := range paths {
				info, err := os.Lstat(filepath.Join(top, path))
				if err != nil {
					return nil, err
				}
				seen := wire.Sight{Found: true, Modified: info.ModTime()}
				if _, _, seen.Changed = numbers(info); test.seen[path] != nil {
					test.seen[path](&seen)
				}
				sights = append(sights, seen)
			}
			return sights, nil
		}}
		for _, path := range []string{"state/guest", "state/home", test.share} {
			c.mounts = append(c.mounts, wire.Mount{Source: filepath.Join(top, path), Path: path, ReadOnly: test.readOnly})
		}
		synctest.Test(t, func(t *testing.T) {
			faults, err := c.faults(t.Context())
			if err != nil || !slices.EqualFunc(faults, test.want, func(f MountFault, kind FaultKind) bool { return f.Kind == kind }) {
				t.Errorf("%s: %v, %v; want %v", name, faults, err, test.want)
			}
		})
	}
}
