package autostart

import (
	"html"
	"path/filepath"
	"strings"
)

func (l Login) items() map[Program]item {
	items := map[Program]item{}
	for _, program := range []Program{Tray, Guard} {
		label := "local.mcp-sandbox." + string(program)
		items[program] = file{
			path:   filepath.Join(l.home, "Library", "LaunchAgents", label+".plist"),
			render: func(command []string) string { return launchAgent(label, command) },
		}
	}
	return items
}

func hasDesktop() bool { return true }

// launchAgent has no KeepAlive, so that Quit means quit.
func launchAgent(label string, command []string) string {
	var arguments strings.Builder
	for _, word := range command {
		arguments.WriteString("<string>" + html.EscapeString(word) + "</string>")
	}
	return `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>ProgramArguments</key><array>` + arguments.String() + `</array>
	<key>RunAtLoad</key><true/>
	<key>LimitLoadToSessionType</key><string>Aqua</string>
</dict>
</plist>
`
}
