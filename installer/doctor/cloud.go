package doctor

import (
	"context"
	"errors"
	"slices"

	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
)

// cloud checks the E2B key. It starts no sandbox there, since that is billed.
func (d Doctor) cloud(ctx context.Context, policies []*policy.Policy) []Check {
	place, err := machine.CheckE2B(ctx, d.State, d.Environ)
	switch {
	case err == nil:
		return []Check{{Part: launch.E2B, Name: "key", Status: OK, Detail: "accepted, from " + place}}
	case slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Backend == launch.E2B }):
		return []Check{fromError(launch.E2B, "key", Failed, err)}
	case errors.Is(err, e2b.ErrNoKey):
		return []Check{fromError(launch.E2B, "key", Absent, err)}
	}
	return []Check{fromError(launch.E2B, "key", Warning, err)}
}
