// Package toolkit puts a menu in the system tray and reports clicks. It hides which tray library is in use:
// fyne.io/systray on Linux, and getlantern/systray on macOS, on Windows and under the build tag gtk.
package toolkit

import (
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/tray/menu"
)

// Tray is the icon with its menu. Only one goroutine may use it.
type Tray struct {
	groups  []*pool
	icon    icons.Icon
	tooltip string
}

// Run shows first, calls body, and removes the icon when that returns. It must be called on the main goroutine, once.
// clicked runs on other goroutines.
func Run(first menu.Menu, clicked func(menu.Action), body func(*Tray)) {
	t := new(Tray)
	runLibrary(func() {
		for _, group := range first.Groups {
			if group.Divided {
				addSeparator()
			}
			t.groups = append(t.groups, newPool(addTop, group, submenuSettles, clicked))
		}
		t.Show(first)
	}, func() { body(t) })
}

// Show changes what differs from the last menu. If a row has to wait for an item, it reports false, and should be
// called again soon.
func (t *Tray) Show(m menu.Menu) (complete bool) {
	if m.Icon != t.icon {
		t.icon = m.Icon
		setIcon(m.Icon)
	}
	if m.Summary != t.tooltip {
		t.tooltip = m.Summary
		setTooltip("mcp-sandbox: " + m.Summary)
	}
	complete = true
	for i, group := range m.Groups {
		complete = t.groups[i].show(group.Rows, time.Now()) && complete
	}
	return complete
}
