package history

import (
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/internal/state"
)

// Limits is how far a server's limits held in its latest sandbox. Only a start can tell, since that depends on the
// engine, and on the cgroup that the client runs in.
type Limits struct {
	Backend string        `json:"backend"`
	Gaps    []backend.Gap `json:"gaps,omitempty"` // sorted
	// Weaker says, sorted and in the driver's words, what else this machine could not enforce.
	Weaker []string `json:"weaker,omitempty"`
}

// NoteLimits records how far they hold in a sandbox that has just started.
func NoteLimits(dir state.Dir, name string, now Limits) error {
	return noteNews(dir, name, func(h *History) { h.Limits = &now })
}
