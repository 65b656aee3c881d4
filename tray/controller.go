package tray

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/autostart"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/guard/watch"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/tray/menu"
	"mcp-sandbox/tray/toolkit"
)

const (
	// A bridge that is killed changes no file, so rows are checked this often while there are any.
	recheck = 10 * time.Second
	// breath lets a burst of changes, such as twenty servers starting, become one redraw.
	breath = 50 * time.Millisecond
)

// controller owns the menu's state. Only its loop touches that, and the loop never waits for an action.
type controller struct {
	dir   state.Dir
	guard *guard.Guard
	login autostart.Login
	quit  func()

	configs   atomic.Pointer[guard.Report] // the guard's latest
	asked     chan struct{}
	verdicts  chan manage.Verdict
	announced map[string]time.Time // when each server's changes last were

	state   menu.State
	changes chan func()
	kills   sync.WaitGroup
}

// change has the loop run apply, and redraw.
func (c *controller) change(ctx context.Context, apply func()) {
	select {
	case c.changes <- apply:
	case <-ctx.Done():
	}
}

func (c *controller) run(ctx context.Context) {
	// There is no icon before the first verdict, since any icon would be a guess.
	select {
	case verdict := <-c.verdicts:
		c.take(verdict)
	case <-ctx.Done():
		return
	}
	watcher := watch.New()
	defer watcher.Close()
	clicked := func(action menu.Action) { c.change(ctx, func() { c.perform(ctx, action) }) }
	toolkit.Run(c.read(), clicked, func(tray *toolkit.Tray) {
		for first := true; ctx.Err() == nil; first = false {
			killSwitch, register := running.Watched(c.dir)
			blind := watcher.Set([]string{killSwitch}, append(history.Watched(c.dir), register, pins.Folder(c.dir))) != nil
			if first {
				c.askForVerdict() // for what has changed before the watches were in place
			}
			m := c.read()
			wait := time.Minute
			if !tray.Show(m) || blind {
				wait = time.Second
			} else if len(c.state.Live.Sandboxes) > 0 {
				wait = recheck
			}
			// Minutes wait for the recheck, which turns several rows at once: a panel reads the whole menu after each redraw.
			if !m.Stale.IsZero() {
				wait = min(wait, time.Until(m.Stale))
			}
			select {
			case apply := <-c.changes:
				apply()
				c.askForVerdict()
			case verdict := <-c.verdicts:
				c.take(verdict)
			case <-watcher.Changed:
				time.Sleep(breath)
				c.askForVerdict()
			case <-time.After(wait):
				if blind {
					c.askForVerdict()
				}
			case <-ctx.Done():
			}
		}
		// On macOS the process ends with the icon, so what must be finished is finished here.
		c.kills.Wait()
		c.guard.Close()
	})
}

func (c *controller) read() menu.Menu {
	c.state.Now = time.Now()
	c.state.Live, c.state.LiveErr = running.List(c.dir)
	c.state.AtLogin = c.login.Starts(autostart.Tray)
	c.state.Survivors = c.state.Survivors && c.state.Live.Paused
	return menu.Build(c.state)
}
