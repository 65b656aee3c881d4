package monitor

import (
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy/history"
)

// noteLimits keeps for `show` what the driver said that it cannot enforce, while it started the sandbox.
func (r *recorder) noteLimits() {
	if r.start.Run.Name == "" || !r.start.Policy.Traits().Limits {
		return
	}
	limits := history.Limits{Backend: r.start.Policy.Backend}
	r.mu.Lock()
	for line := range r.told {
		note, unenforced := strings.CutPrefix(line, "not enforced: ")
		if gap, ok := backend.GapIn(note); ok {
			limits.Gaps = append(limits.Gaps, gap)
		} else if unenforced && !strings.HasPrefix(note, searchedPaths) { // notePathRules keeps that
			limits.Weaker = append(limits.Weaker, note)
		}
	}
	r.mu.Unlock()
	slices.Sort(limits.Gaps)
	slices.Sort(limits.Weaker)
	r.noteFailure(history.NoteLimits(r.start.Machine.Dir, r.start.Run.Name, limits))
}
