package sandbox

import (
	"context"
	"fmt"
	"path"

	"mcp-sandbox/bridge/carry"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/state"
)

// Luggage returns the data that the server called name carries into its sandbox.
func Luggage(dir state.Dir, environ []string, name string, p *policy.Policy, shape launch.Shape) (carry.Luggage, error) {
	m, err := machine.New(dir, environ, nil)
	if err != nil {
		return carry.Luggage{}, err
	}
	return luggage(m, name, p, shape), nil
}

func luggage(m *machine.Machine, name string, p *policy.Policy, shape launch.Shape) carry.Luggage {
	l := carry.Luggage{State: m.Dir, Name: name, Items: p.Carry}
	if len(l.Items) > 0 {
		l.Package = carry.PackageDir(shape, m.NpmCache())
	}
	return l
}

// planLuggage points the server at the data in its private home, and fetches what is newer outside: the old
// server goes on storing things until its client is restarted.
func (s *site) planLuggage(ctx context.Context, p *plan) error {
	for _, item := range s.policy.Carry {
		if item.Variable != "" && s.entry.Env[item.Variable] == item.Value {
			p.env[item.Variable] = path.Join(wire.HomeDir, item.To)
		}
	}
	if len(s.policy.Carry) == 0 || s.Name == "" {
		return nil
	}
	copied, clashes, err := luggage(s.machine, s.Name, s.policy, s.entry.Shape).In(ctx)
	for _, pair := range clashes {
		s.hooks.Event(fmt.Sprintf("both %s and %s have changed; the server uses the second", pair.Original, pair.Copy))
	}
	for _, pair := range copied {
		s.hooks.Event(fmt.Sprintf("copied %s to %s", pair.Original, pair.Copy))
	}
	return err
}
