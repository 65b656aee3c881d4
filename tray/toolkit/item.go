//go:build !darwin || cgo

package toolkit

import (
	"runtime"
	"strings"

	"mcp-sandbox/tray/menu"
)

// item is a widget of whichever library is built in. Their items have the same methods.
type item struct {
	*libraryItem
	hidden bool
	drawn  bool // it has a label
}

func listen(it *libraryItem, clicked func()) widget {
	go func() {
		for range it.ClickedCh {
			go clicked() // the libraries drop a click that nobody is waiting for
		}
	}()
	return &item{libraryItem: it}
}

func (it *item) draw(row menu.Row) {
	it.SetTitle(escapeLabel(row.Title))
	it.drawn = true
	if row.Checked && !it.Checked() {
		it.Check()
	} else if !row.Checked && it.Checked() {
		it.Uncheck()
	}
	if row.Enabled() && it.Disabled() {
		it.Enable()
	} else if !row.Enabled() && !it.Disabled() {
		it.Disable()
	}
	it.show()
}

func (it *item) show() {
	if it.hidden { // each call makes the panel fetch the whole menu again
		it.Show()
		it.hidden = false
	}
}

// escapeLabel doubles the character that would mark a keyboard shortcut and vanish.
func escapeLabel(title string) string {
	switch runtime.GOOS {
	case "darwin":
		return title
	case "windows":
		return strings.ReplaceAll(title, "&", "&&")
	}
	return strings.ReplaceAll(title, "_", "__")
}

// hide takes the label away too: a hidden item is still published, where it would read as a row such as "2 more".
func (it *item) hide() {
	if it.drawn {
		it.SetTitle("") // first, since with getlantern it shows the item
		it.drawn = false
	}
	it.Hide()
	it.hidden = true
}

func (it *item) addChild(checkbox bool, clicked func()) widget {
	if runtime.GOOS == "windows" { // where a hidden item is in no menu, and cannot be given a submenu
		it.show()
	}
	if checkbox {
		return listen(it.AddSubMenuItemCheckbox("", "", false), clicked)
	}
	return listen(it.AddSubMenuItem("", ""), clicked)
}

// Built returns nil: this build has a tray library.
func Built() error { return nil }
