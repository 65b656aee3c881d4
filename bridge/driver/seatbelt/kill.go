package seatbelt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/internal/state"
)

const (
	// folder is this backend's in the state folder. No sandbox is given it.
	folder      = "seatbelt"
	trailFormat = 1
	trailExt    = ".processes"
	// watcherObeys is how long a watcher has to end its sandbox, before it is killed with the rest.
	watcherObeys = 500 * time.Millisecond
)

// trail is stored while a sandbox runs, so that it can be ended when both its bridge and its watcher have been killed.
type trail struct {
	Format  int      `toml:"format"`
	ID      string   `toml:"id"` // of the launch
	Watcher identity `toml:"watcher"`
	Server  identity `toml:"server"`
}

func (t trail) path(dir state.Dir) string {
	return dir.Path(folder, fmt.Sprint(t.ID, ".", t.Watcher.PID, trailExt))
}

// end first asks the watcher, which also knows the children that have lost their parents.
func (t trail) end(ctx context.Context, dir state.Dir) error {
	all := family{t.Watcher: true, t.Server: true}
	for began := time.Now(); time.Since(began) < watcherObeys && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		running, _ := all.find()
		if !slices.ContainsFunc(running, func(p process) bool { return p.identity == t.Watcher }) {
			break
		}
		terminate(t.Watcher.PID)
	}
	err := all.end(ctx)
	if err == nil {
		_ = os.Remove(t.path(dir)) // one that stays names nothing
	}
	return err
}

// endTrails ends the sandboxes whose trails pass a test.
func (d *seatbelt) endTrails(ctx context.Context, test func(trail) bool) (err error) {
	dir := d.machine.Dir
	entries, _ := os.ReadDir(dir.Path(folder))
	for _, entry := range entries {
		var t trail
		if !strings.HasSuffix(entry.Name(), trailExt) {
			continue
		}
		switch unread := state.ReadTOML(filepath.Join(dir.Path(folder), entry.Name()), trailFormat, &t); {
		case errors.Is(unread, state.ErrNewer):
			err = errors.Join(err, unread)
		case unread == nil && test(t):
			err = errors.Join(err, t.end(ctx, dir))
		}
	}
	return err
}

// Kill signals nothing unless a process has both the PID and the time of birth that were recorded.
func (d *seatbelt) Kill(ctx context.Context, h driver.Handle) error {
	watcher := identity{h.PID, h.Born}
	return errors.Join(d.endTrails(ctx, func(t trail) bool { return t.Watcher == watcher }), trail{Watcher: watcher}.end(ctx, d.machine.Dir))
}

func (d *seatbelt) Sweep(ctx context.Context, keep func(id string) bool) error {
	return d.endTrails(ctx, func(t trail) bool { return !keep(t.ID) })
}
