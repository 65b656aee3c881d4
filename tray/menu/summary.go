package menu

import (
	"fmt"

	"mcp-sandbox/assets/icons"
)

// summarize shows the shield only when nothing is flagged and every config could be read.
func summarize(s State) (icons.Icon, string) {
	trouble := s.Guard.Trouble()
	switch {
	case s.Live.Paused && s.Survivors:
		return icons.Attention, "Paused, but a sandbox may still be running"
	case s.Live.Paused && trouble != "":
		return icons.Paused, "Paused, but " + trouble // the kill switch does not reach those
	case s.Live.Paused:
		return icons.Paused, "Paused: no sandbox can start"
	case trouble != "":
		return icons.Attention, trouble
	case len(s.Pins) == 1:
		return icons.Attention, "1 server has changes to review"
	case len(s.Pins) > 1:
		return icons.Attention, fmt.Sprintf("%d servers have changes to review", len(s.Pins))
	case s.Guard.Sandboxed == 0 && s.Guard.Exempt == 0:
		return icons.Protected, "Watching: no local servers found"
	case s.Guard.Sandboxed == 0:
		return icons.Protected, fmt.Sprintf("Watching: none sandboxed, %d ignored", s.Guard.Exempt)
	}
	summary := fmt.Sprintf("Protected: %d servers sandboxed", s.Guard.Sandboxed)
	if s.Guard.Sandboxed == 1 {
		summary = "Protected: 1 server sandboxed"
	}
	if s.Guard.Exempt > 0 {
		summary += fmt.Sprintf(", %d ignored", s.Guard.Exempt)
	}
	return icons.Protected, summary
}
