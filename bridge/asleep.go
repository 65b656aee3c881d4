package bridge

import (
	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/relay"
)

// startsAsleep reports whether the first sandbox can wait for a request that needs it, and if so registers the
// bridge as asleep. Whatever would keep a sandbox from starting, the kill switch too, is left for a start to report.
func (h *host) startsAsleep() bool {
	if h.failure != nil || live.Paused(h.request.State) {
		return false
	}
	h.book.For(h.recipe.Answers())
	if h.book.Empty() || h.book.Recall(relay.Restless) != nil || h.register(h.recipe) != nil {
		return false
	}
	h.recipe = nil // the policy may have changed by the time that it is needed
	return true
}
