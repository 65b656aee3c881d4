package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
)

// tiers tries the local tiers, and any other runtime that is in use. One that cannot start is a fault only if a
// server or the settings need it, or if no other can.
func (d Doctor) tiers(ctx context.Context, policies []*policy.Policy) []Check {
	settings, err := d.State.Settings()
	if err != nil {
		return []Check{fromError("settings", "readable", Failed, err)}
	}
	if err := live.CheckLatch(d.State); err != nil {
		return []Check{fromError("sandboxes", "start", Failed, err)}
	}
	choice := func(name, runtime string) sandbox.Choice {
		if name == launch.Container {
			return sandbox.Choice{Backend: name, Runtime: cmp.Or(runtime, settings.Runtime)}
		}
		return sandbox.Choice{Backend: name}
	}
	needed := []sandbox.Choice{choice(settings.Backend, "")}
	for _, p := range policies {
		needed = append(needed, choice(p.Backend, p.Runtime))
	}
	engine := choice(launch.Container, "")
	candidates := append([]sandbox.Choice{choice(launch.Native, ""), engine, choice(launch.Container, "runsc")}, needed...)
	var checks []Check
	anyWorks, noEngine := false, false
	for i, c := range candidates {
		isNeeded := slices.Contains(needed, c)
		switch {
		case c.Backend != launch.Native && c.Backend != launch.Container, slices.Contains(candidates[:i], c):
			continue
		case c.Backend == launch.Container && noEngine && !isNeeded:
			continue // it would only fail in the same way
		}
		name := backend.Tier(c.Backend, c.Runtime, false)
		fmt.Fprintf(d.Progress, "Trying %s\n", name)
		found, err := d.try(ctx, c)
		switch {
		case err == nil:
			checks, anyWorks = append(checks, found...), true
		case isNeeded:
			checks = append(checks, fromError(name, "starts", Failed, err))
		default:
			checks = append(checks, fromError(name, "starts", Absent, err))
		}
		noEngine = noEngine || err != nil && c == engine
	}
	if !anyWorks {
		checks = append(checks, Check{"sandboxes", "start", Failed, "no local backend works", "mend one of those above"})
	}
	return checks
}
