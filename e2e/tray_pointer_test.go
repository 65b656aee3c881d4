//go:build linux

package e2e

import (
	"fmt"
	"image/color"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcp-sandbox/e2e/rig"
)

// openMenus returns the ids of the panel's menu windows that are on the screen.
func (d *desktop) openMenus() (windows []string) {
	search := d.Command(rig.Need(d.t, "xdotool"), "search", "--onlyvisible", "--class", "wrapper")
	for _, window := range strings.Fields(d.Start(search).Wait().Stdout) { // it fails if there is none
		var x, y, width, height int
		geometry := d.Start(d.Command("xdotool", "getwindowgeometry", "--shell", window)).Wait().Stdout
		_, err := fmt.Sscanf(geometry, "WINDOW="+window+"\nX=%d\nY=%d\nWIDTH=%d\nHEIGHT=%d", &x, &y, &width, &height)
		if err == nil && height > 3*panelHeight/2 { // two rows or more
			windows = append(windows, window)
		}
	}
	return windows
}

// menuPatience lets the attempts of choose outlast a minute, after which a countdown has the panel read the menu anew.
const menuPatience = 20 * time.Second

func (d *desktop) awaitMenus(n int) bool {
	for deadline := time.Now().Add(menuPatience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if len(d.openMenus()) == n {
			return true
		}
	}
	return false
}

func (d *desktop) closeMenus() {
	d.tool("xdotool", "mousemove", "1000", "590", "click", "1")
	d.awaitMenus(0)
}

// point opens the panel's own menu with the mouse and moves to a row with the keys. It reports false if the panel
// was not ready. Rows are counted from the bottom, where the menu changes least.
func (d *desktop) point(icon color.RGBA, path ...string) bool {
	d.t.Helper()
	d.row(path...)
	at := d.awaitIcon(icon)
	d.tool("xdotool", "mousemove", strconv.Itoa(at.X), strconv.Itoa(at.Y), "click", "1")
	for depth, prefix := range path {
		if !d.awaitMenus(depth + 1) {
			d.t.Logf("%d menus are open, and %q needs %d", len(d.openMenus()), prefix, depth+1)
			return false
		}
		rows := slices.DeleteFunc(d.row(path[:depth]...).rows(), func(row menuItem) bool { return !row.is("enabled") })
		i := slices.IndexFunc(rows, func(row menuItem) bool { return strings.HasPrefix(row.label(), prefix) })
		keys := append([]string{"key", "End"}, slices.Repeat([]string{"Up"}, len(rows)-1-i)...)
		if depth < len(path)-1 {
			keys = append(keys, "Right")
		}
		d.tool("xdotool", keys...)
	}
	return true
}

// choose picks a row on the real panel, and waits until done. The panel draws its own copy of the menu, which may
// lag, so like a person it tries again if nothing happens.
func (d *desktop) choose(icon color.RGBA, done func() bool, path ...string) (attempts int) {
	d.t.Helper()
	for attempt := range 4 {
		if d.point(icon, path...) {
			d.screenshot(path[len(path)-1])
			d.tool("xdotool", "key", "Return")
			for deadline := time.Now().Add(15 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				if done() {
					return attempt + 1
				}
			}
		}
		d.t.Logf("attempt %d at %q did nothing", attempt+1, path)
		d.closeMenus()
	}
	d.t.Fatalf("choosing %q does nothing", path)
	return 0
}
