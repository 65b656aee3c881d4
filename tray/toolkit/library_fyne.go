//go:build !darwin && !windows && !gtk

package toolkit

import (
	"time"

	"fyne.io/systray"

	"mcp-sandbox/assets/icons"
)

type libraryItem = systray.MenuItem

// submenuSettles is how long a new submenu stays empty. Panels built on libdbusmenu, such as Xfce's, drop for good a row
// that they learn of together with its submenu.
const submenuSettles = 900 * time.Millisecond

// runLibrary builds the menu before it goes on the bus, where each change is a signal, and starts body after:
// the library loses an icon that is set while it connects.
func runLibrary(build, body func()) {
	systray.SetTitle("mcp-sandbox")
	build()
	start, _ := systray.RunWithExternalLoop(nil, nil)
	start()
	defer systray.Quit()
	body()
}

func addTop(checkbox bool, clicked func()) widget {
	if checkbox {
		return listen(systray.AddMenuItemCheckbox("", "", false), clicked)
	}
	return listen(systray.AddMenuItem("", ""), clicked)
}

func addSeparator()           { systray.AddSeparator() }
func setIcon(icon icons.Icon) { systray.SetIcon(icon.PNG()) }
func setTooltip(text string)  { systray.SetTooltip(text) }

func openDisplay() error { return nil } // the panel does all the drawing
