//go:build !darwin && !windows

package autostart

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// items gives the tray to the desktop, which knows when there is a panel, and the guard to systemd.
func (l Login) items() map[Program]item {
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join(l.home, ".config")
	}
	const unit = "mcp-sandbox-guard.service"
	return map[Program]item{
		Tray: file{
			path:        filepath.Join(config, "autostart", "mcp-sandbox-tray.desktop"),
			render:      desktopEntry,
			switchedOff: regexp.MustCompile(`(?m)^(Hidden\s*=\s*true|X-GNOME-Autostart-enabled\s*=\s*false)`),
		},
		Guard: file{
			path:   filepath.Join(config, "systemd", "user", unit),
			link:   filepath.Join(config, "systemd", "user", "default.target.wants", unit),
			render: systemdUnit,
		},
	}
}

func hasDesktop() bool { return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "" }

func desktopEntry(command []string) string {
	// GLib looks the program up before it expands %%, so a path with a percent sign can only be an argument.
	if strings.Contains(command[0], "%") {
		command = append([]string{"env"}, command...)
	}
	// The value is unescaped twice: as a string of the file, then as a command line.
	escape := strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`, "`", "\\\\`", `$`, `\\$`, `%`, `%%`)
	return `[Desktop Entry]
Type=Application
Name=mcp-sandbox
Comment=Shows running sandboxes, and flags MCP servers that are not in one
Icon=security-high
Terminal=false
Exec=` + quoted(command, escape) + "\n"
}

func systemdUnit(command []string) string {
	// The colon turns off the expansion of variables.
	return `[Unit]
Description=Flag MCP servers that are not sandboxed

[Service]
ExecStart=:` + quoted(command, strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`)) + `
Restart=on-failure
RestartSec=1min

[Install]
WantedBy=default.target
`
}

func quoted(command []string, escape *strings.Replacer) string {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = `"` + escape.Replace(word) + `"`
	}
	return strings.Join(words, " ")
}
