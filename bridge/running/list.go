package running

import (
	"cmp"
	"slices"
	"time"

	"mcp-sandbox/internal/state"
)

// Status is the register at one moment. Its JSON is that of `ps --json`.
type Status struct {
	Paused    bool      `json:"paused"`
	Sandboxes []Sandbox `json:"sandboxes"` // by name
}

// List reads one small file for each bridge. It writes nothing, and asks no engine.
// With an error it still returns the rows that it could read.
func List(dir state.Dir) (Status, error) {
	status := Status{Paused: Paused(dir), Sandboxes: []Sandbox{}}
	records, err := readRecords(dir)
	for _, r := range records {
		if !r.stale {
			status.Sandboxes = append(status.Sandboxes, r.row(dir))
		}
	}
	slices.SortFunc(status.Sandboxes, compare)
	return status, err
}

// row allows for a bridge that is stopped or slow, and has not yet noted that its sandbox has ended.
func (r record) row(dir state.Dir) Sandbox {
	if r.ExpiresAt != nil && time.Now().After(*r.ExpiresAt) || exists(path(dir, r.ID, goneExt)) {
		return r.asleep()
	}
	return r.Sandbox
}

func compare(a, b Sandbox) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Client, b.Client), cmp.Compare(a.ID, b.ID))
}

// Awake reports whether the server called name has a sandbox, or is starting one.
func Awake(dir state.Dir, name string) bool {
	status, _ := List(dir) // a record that cannot be read names nobody
	return slices.ContainsFunc(status.Sandboxes, func(s Sandbox) bool { return s.Name == name && s.State != Asleep })
}

// IgnoringDeniedTools returns the bridges of the server called name that an earlier release launched, and that offer
// every tool whatever the policy says.
func IgnoringDeniedTools(dir state.Dir, name string) (old []Sandbox) {
	records, _ := readRecords(dir) // as in Awake
	for _, r := range records {
		if r.Name == name && !r.stale && !r.DeniesTools {
			old = append(old, r.Sandbox)
		}
	}
	return old
}
