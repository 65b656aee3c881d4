package live

import (
	"slices"

	"mcp-sandbox/internal/state"
)

// Awake reports whether the server called name has a sandbox, or is starting one.
func Awake(dir state.Dir, name string) bool {
	status, _ := List(dir) // a record that cannot be read names nobody
	return slices.ContainsFunc(status.Sandboxes, func(s Sandbox) bool { return s.Name == name && s.State != Asleep })
}
