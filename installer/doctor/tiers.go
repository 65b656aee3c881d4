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
	var checks []Check
	var tried []sandbox.Choice
	anyWorks, noEngine := false, false
	for _, c := range slices.Concat([]sandbox.Choice{choice(launch.Native, ""), choice(launch.Container, ""), choice(launch.Container, "runsc")}, needed) {
		isNeeded := slices.Contains(needed, c)
		if slices.Contains(tried, c) || c.Backend != launch.Native && (c.Backend != launch.Container || noEngine && !isNeeded) {
			continue
		}
		tried = append(tried, c)
		name := backend.Tier(c.Backend, c.Runtime, false)
		fmt.Fprintf(d.Progress, "Trying %s\n", name)
		found, err := d.try(ctx, c)
		if err != nil {
			status := Absent
			if noEngine = noEngine || c == choice(launch.Container, ""); isNeeded {
				status = Failed
			}
			found = []Check{fromError(name, "starts", status, err)}
		}
		checks, anyWorks = append(checks, found...), anyWorks || err == nil
	}
	if !anyWorks {
		checks = append(checks, Check{"sandboxes", "start", Failed, "no local backend works", "mend one of those above"})
	}
	return checks
}
