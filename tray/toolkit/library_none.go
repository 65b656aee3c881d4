//go:build darwin && !cgo

package toolkit

import (
	"errors"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/internal/hint"
)

const submenuSettles = 0

// Built says how to get a tray, since this build has no library to draw one with.
func Built() error {
	return hint.With(errors.New("this tray was built without cgo, which macOS needs"),
		"run xcode-select --install, then make install on this Mac; mcp-sandbox guard works without it")
}

func runLibrary(_, _ func())     { panic(Built()) }
func addTop(bool, func()) widget { panic(Built()) }
func addSeparator()              { panic(Built()) }
func setIcon(icons.Icon)         { panic(Built()) }
func setTooltip(string)          { panic(Built()) }
