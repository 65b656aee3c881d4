package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"mcp-sandbox/bridge/carry"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/state"
)

// Luggage returns the data that the server called name carries into its sandbox.
func Luggage(dir state.Dir, environ []string, name string, p *policy.Policy, shape launch.Shape) (carry.Luggage, error) {
	m, err := newMachine(dir, environ, nil)
	if err != nil {
		return carry.Luggage{}, err
	}
	return m.luggage(name, p, shape), nil
}

func (m *machine) luggage(name string, p *policy.Policy, shape launch.Shape) carry.Luggage {
	l := carry.Luggage{State: m.dir, Name: name, Items: p.Carry}
	if len(l.Items) > 0 {
		l.Package = carry.PackageDir(shape, m.npmCache())
	}
	return l
}

func (m *machine) npmCache() string {
	rc, _ := m.npmrc() // an install reports a bad file
	if rest, ok := strings.CutPrefix(rc["cache"], "~/"); ok {
		return filepath.Join(m.dir.Home, rest)
	}
	if runtime.GOOS == "windows" {
		return cmp.Or(rc["cache"], filepath.Join(cmp.Or(m.getenv("LOCALAPPDATA"), filepath.Join(m.dir.Home, "AppData", "Local")), "npm-cache"))
	}
	return cmp.Or(rc["cache"], filepath.Join(m.dir.Home, ".npm"))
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
	copied, clashes, err := s.machine.luggage(s.Name, s.policy, s.entry.Shape).In(ctx)
	for _, pair := range clashes {
		s.hooks.Event(fmt.Sprintf("both %s and %s have changed; the server uses the second", pair.Original, pair.Copy))
	}
	for _, pair := range copied {
		s.hooks.Event(fmt.Sprintf("copied %s to %s", pair.Original, pair.Copy))
	}
	return err
}
