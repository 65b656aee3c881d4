package tray

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/autostart"
	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/notify"
	"mcp-sandbox/tray/menu"
	"mcp-sandbox/tray/web"
)

// perform runs in the loop, so it hands whatever can take time to a goroutine.
func (c *controller) perform(ctx context.Context, action menu.Action) {
	start := func(failure string, work func() error) {
		if c.state.Busy[action] {
			return
		}
		c.state.Busy[action] = true
		go func() {
			if err := work(); err != nil {
				c.guard.Fail(failure, err)
			}
			c.change(ctx, func() { delete(c.state.Busy, action) })
		}()
	}
	switch action.Verb {
	case menu.KillAll, menu.KillAllAndBare:
		// Never held back by an earlier click, which may be waiting for an engine.
		c.kills.Go(func() { c.killAll(ctx, action.Verb == menu.KillAllAndBare) })
	case menu.EndBare:
		end := c.onProcess(ctx, action)
		c.kills.Go(func() {
			if err := end(); err != nil {
				c.guard.Fail("Could not end "+action.Name, err)
			}
			c.change(ctx, func() {})
		})
	case menu.Resume:
		start("Could not resume", func() error { return running.Resume(c.dir) })
	case menu.Kill:
		c.kills.Go(func() {
			if _, err := running.Kill(context.WithoutCancel(ctx), c.dir, action.Target); err != nil {
				c.guard.Fail("Could not kill "+action.Name, err)
			}
		})
	case menu.Extend:
		start("Could not extend "+action.Name, func() error { return c.extend(ctx, action) })
	case menu.OpenLog:
		go func() {
			if err := openFile(logs.Path(c.dir, action.Name)); err != nil {
				c.guard.Fail("Could not open the log of "+action.Name, hint.With(err, "mcp-sandbox logs %s", action.Name))
			}
		}()
	case menu.ShowChanges:
		go c.showChanges(action.Name)
	case menu.SandboxOne:
		start("Could not sandbox "+action.Name, c.onEntry(action, c.guard.Sandbox))
	case menu.Ignore:
		start("Could not ignore "+action.Name, c.onEntry(action, c.guard.Ignore))
	case menu.Allow:
		start("Could not allow that for "+action.Name, c.onRefusal(ctx, action))
	case menu.Dismiss:
		start("Could not dismiss that for "+action.Name, c.onRefusal(ctx, action))
	case menu.OpenPage:
		start("Could not open the page", func() error { return web.Open(c.dir) })
	case menu.SandboxAll:
		start("", func() error { c.guard.SandboxAll(); return nil })
	case menu.ToggleAuto:
		c.setAuto(!c.state.Auto)
	case menu.ToggleAtLogin:
		c.setAtLogin(!c.state.AtLogin)
	case menu.Quit:
		c.quit()
	}
}

func (c *controller) killAll(ctx context.Context, bareToo bool) {
	// Quit, clicked next, must not call off the kill switch.
	ended, err := running.KillAll(context.WithoutCancel(ctx), c.dir)
	done := notify.Message{
		Title: "All sandboxes are stopped",
		Lines: []string{fmt.Sprintf("%d ended. None starts until you choose Resume.", len(ended))},
		Icon:  icons.Paused.PNG(),
	}
	if bareToo {
		outside, failed := manage.EndBare(context.WithoutCancel(ctx), c.dir, true)
		err = errors.Join(err, failed)
		done.Lines = append(done.Lines, fmt.Sprintf("%d unsandboxed ended too. A client can start those again.", len(outside)))
	} else if outside, _ := manage.FindBare(c.dir); len(outside) > 0 { // the verdict has the error
		done.Lines, done.Icon = append(done.Lines, fmt.Sprintf("Still running unsandboxed: %d. The menu can end them.", len(outside))), icons.Attention.PNG()
	}
	c.change(ctx, func() { c.state.Survivors = err != nil })
	if err != nil {
		c.guard.Fail("The kill switch did not stop everything", err)
	} else {
		c.guard.Notify(done)
	}
}

func (c *controller) extend(ctx context.Context, action menu.Action) error {
	extended, err := running.Extend(ctx, c.dir, action.Target, menu.Extension)
	for _, sandbox := range extended {
		c.guard.Notify(notify.Message{Title: sandbox.Name + " now ends at " + sandbox.ExpiresAt.Local().Format("15:04 on Monday")})
	}
	return err
}

// onRow finds what a clicked row stands for at once, while the loop still has the state to itself.
func onRow(action menu.Action, all []manage.Attention, gone error, do func(manage.Attention) error) func() error {
	i := slices.IndexFunc(all, func(a manage.Attention) bool { return menu.Target(a) == action.Target })
	if i < 0 {
		return func() error { return gone }
	}
	return func() error { return do(all[i]) }
}

func (c *controller) onEntry(action menu.Action, do func(guard.Entry)) func() error {
	gone := hint.With(errors.New("its entry has changed"), "open the menu again")
	return onRow(action, c.state.Verdict.Attention, gone, func(a manage.Attention) error { do(*a.Entry); return nil })
}

// onProcess does nothing for a server that has ended by itself.
func (c *controller) onProcess(ctx context.Context, action menu.Action) func() error {
	return onRow(action, c.state.Verdict.Attention, nil, func(a manage.Attention) error {
		_, err := bare.End(context.WithoutCancel(ctx), a.Running)
		return err
	})
}

func (c *controller) onRefusal(ctx context.Context, action menu.Action) func() error {
	gone := hint.With(errors.New("that refusal is no longer on record"), "mcp-sandbox show %s", action.Name)
	return onRow(action, c.state.Verdict.Attention, gone, func(a manage.Attention) error {
		if action.Verb == menu.Dismiss {
			return history.Dismiss(c.dir, a.Name, a.Refusal.ID())
		}
		return manage.AllowRefused(ctx, c.dir, *a.Refusal)
	})
}

func (c *controller) setAuto(on bool) {
	if err := (preferences{Auto: on}).save(c.dir); err != nil {
		c.guard.Fail("Auto-sandbox will be as before at the next start", err)
	}
	c.state.Auto = on
	c.guard.SetAuto(on)
}

func (c *controller) setAtLogin(on bool) {
	var err error
	if on {
		_, err = c.login.On(autostart.Tray)
	} else {
		err = c.login.Off()
	}
	if err != nil {
		c.guard.Fail("Could not change what starts at login", err)
	}
}
