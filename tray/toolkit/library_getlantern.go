//go:build windows || (darwin && cgo) || (gtk && !darwin)

package toolkit

import (
	"runtime"

	"github.com/getlantern/systray"

	"mcp-sandbox/assets/icons"
)

type libraryItem = systray.MenuItem

const submenuSettles = 0

func runLibrary(build, body func()) {
	systray.Run(func() {
		defer systray.Quit()
		build()
		body()
	}, nil)
}

func addTop(checkbox bool, clicked func()) widget {
	if checkbox {
		return listen(systray.AddMenuItemCheckbox("", "", false), clicked)
	}
	return listen(systray.AddMenuItem("", ""), clicked)
}

func addSeparator()          { systray.AddSeparator() }
func setTooltip(text string) { systray.SetTooltip(text) }

func setIcon(icon icons.Icon) {
	if runtime.GOOS == "windows" {
		systray.SetIcon(icon.ICO())
		return
	}
	systray.SetTemplateIcon(icon.Template(), icon.PNG())
}
