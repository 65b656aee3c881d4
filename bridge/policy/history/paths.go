package history

import (
	"slices"

	"mcp-sandbox/internal/state"
)

// PathRules is how the rules on a server's paths were held in its latest sandbox, which only a start can tell.
type PathRules struct {
	Backend string `json:"backend"`
	Runtime string `json:"runtime,omitempty"`
	// Unchecked says why its calls could not be checked, so that its shares were searched around each request.
	Unchecked string `json:"unchecked,omitempty"`
}

// NotePathRules records that for a sandbox that has just started.
func NotePathRules(dir state.Dir, name string, now PathRules) error {
	return noteNews(dir, name, func(h *History) { h.PathRules = &now })
}

// NoteAppeared records a protected name that appeared in a share and was left there.
func NoteAppeared(dir state.Dir, name, path string) error {
	return update(dir, name, func(h *History) bool {
		others := slices.DeleteFunc(h.Appeared, func(old string) bool { return old == path })
		h.Appeared = append([]string{path}, others[:min(len(others), mostRefusals-1)]...)
		return true
	})
}
