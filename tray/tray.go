// Package tray runs the tray: it hosts the guard, keeps the menu true, and turns clicks into the calls that the
// CLI makes.
package tray

import (
	"context"
	"fmt"
	"io"
	"time"

	"mcp-sandbox/installer/autostart"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/tray/menu"
	"mcp-sandbox/tray/toolkit"
)

// panelGrace is for a panel that starts after us at login.
const panelGrace = 3 * time.Second

// Run runs the tray until ctx ends or the user quits. Sandboxes are not its children, and run on.
// It must be called on the main goroutine.
func Run(ctx context.Context, dir state.Dir, stdout, stderr io.Writer) error {
	if err := toolkit.Built(); err != nil {
		return err
	}
	login, err := autostart.For(dir.Home)
	if err != nil {
		return err
	}
	warn := func(err error) { fmt.Fprintf(stderr, "mcp-sandbox-tray: %s\n", plain.Line(hint.Text(err))) }
	g, err := guard.Open(dir, warn)
	if err != nil {
		return err
	}
	defer g.Close()
	prefs, err := loadPreferences(dir)
	if err != nil {
		warn(err)
		g.Fail("Auto-sandbox is off", err)
	}
	g.SetAuto(prefs.Auto)

	desktop, err := toolkit.FindDesktop()
	if err != nil {
		warn(fmt.Errorf("guarding without an icon: %w", err))
		g.Run(ctx, func(u guard.Update) { u.Print(stdout) })
		return nil
	}
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	c := &controller{
		dir: dir, guard: g, login: login, quit: quit,
		state:   menu.State{Home: dir.Home, Auto: prefs.Auto, Busy: map[menu.Action]bool{}},
		changes: make(chan func()), asked: make(chan struct{}, 1), verdicts: make(chan manage.Verdict), announced: map[string]time.Time{},
	}
	go c.judge(ctx)
	go g.Run(ctx, func(u guard.Update) {
		c.configs.Store(&u.Report)
		c.askForVerdict()
		u.Print(stdout)
	})
	go func() {
		select {
		case <-desktop.Ended():
			quit()
		case <-ctx.Done():
		}
	}()
	defer time.AfterFunc(panelGrace, func() {
		if err := desktop.CheckPanel(ctx); err != nil {
			warn(fmt.Errorf("guarding without an icon: %w", err))
			g.Fail("mcp-sandbox is guarding without an icon", err)
		}
	}).Stop()
	c.run(ctx)
	return nil
}
