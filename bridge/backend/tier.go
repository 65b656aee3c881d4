package backend

import "strings"

// IsGVisor reports whether an engine's runtime of that name is gVisor.
func IsGVisor(runtime string) bool { return strings.Contains(runtime, "runsc") }

// Tier names the kind of isolation that a backend gives, for people.
func Tier(backend, runtime string, rootless bool) string {
	if backend != "container" {
		return backend
	}
	if rootless {
		backend = "rootless " + backend
	}
	switch {
	case IsGVisor(runtime):
		return backend + " (gVisor)"
	case runtime != "":
		return backend + " (" + runtime + ")"
	}
	return backend
}
