package web

import (
	"strings"
	"time"

	"mcp-sandbox/bridge/logs"
)

// logLines is how much of a log is shown.
const logLines = 200

type logLine struct {
	ID, When, Text string
	Ours           bool // it is the bridge's, and not the server's
}

// logOf returns the end of a server's log, which was masked as it was written.
func (p *Page) logOf(name string) (shown []logLine) {
	log, err := logs.Open(p.dir, name)
	if err != nil {
		return nil // it has none yet
	}
	text, err := log.Next()
	if err != nil {
		return []logLine{{ID: key(), Text: explain(err)}}
	}
	lines, seen := strings.Split(string(text), "\n"), map[string]int{}
	for _, raw := range lines[max(0, len(lines)-1-logLines) : len(lines)-1] {
		seen[raw]++
		line := logLine{ID: key(raw, seen[raw]), Text: raw}
		// A line has its time, its sandbox, its kind and its text.
		if fields := strings.SplitN(raw, " ", 4); len(fields) == 4 {
			if at, err := time.Parse(time.RFC3339, fields[0]); err == nil {
				line.When, line.Ours, line.Text = at.Local().Format("2 Jan 15:04:05"), fields[2] == "event", fields[3]
			}
		}
		if line.Ours {
			line.Text = strings.TrimSpace(line.Text)
		}
		shown = append(shown, line)
	}
	return shown
}
