package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
)

// backends tries those that auto may pick, and any other local backend or runtime that is in use. One that cannot start
// is a fault only if a server or the settings need it, or if no other can.
func (d doctor) backends(ctx context.Context, m *machine.Machine, policies []*policy.Policy) []Check {
	settings := m.Settings
	if err := running.CheckKillSwitch(d.state); err != nil {
		return []Check{fromError("sandboxes", "start", Failed, err)}
	}
	choice := func(name, runtime string) sandbox.Choice {
		if backend.TraitsOf(name).Images {
			return sandbox.Choice{Backend: name, Runtime: cmp.Or(runtime, settings.Runtime)}
		}
		return sandbox.Choice{Backend: name}
	}
	needed := []sandbox.Choice{choice(settings.Backend, "")}
	for _, p := range policies {
		needed = append(needed, choice(p.Backend, p.Runtime))
	}
	local := backend.With(func(t backend.Traits) bool { return t.Local })
	var candidates []sandbox.Choice
	for _, name := range local {
		candidates = append(candidates, choice(name, ""), choice(name, "runsc"))
	}
	candidates = append(candidates, needed...)
	var checks []Check
	anyWorks, untried, absent := false, false, map[string]bool{}
	for i, c := range candidates {
		isNeeded := slices.Contains(needed, c)
		switch {
		case !slices.Contains(local, c.Backend), slices.Contains(candidates[:i], c):
			continue
		case absent[c.Backend] && !isNeeded:
			continue // it would only fail in the same way
		case !backend.TraitsOf(c.Backend).Automatic && !isNeeded:
			checks = append(checks, d.unused(ctx, m, c.Backend, runtime.GOOS)...)
			continue
		}
		name := backend.Describe(c.Backend, c.Runtime, false)
		d.progress.Begin(0, 0, "Trying %s", name)
		found, err := d.try(ctx, m, c)
		switch {
		case err == nil:
			checks, anyWorks = append(checks, found...), true
		case errors.Is(err, driver.ErrNotPulled):
			checks, untried = append(checks, Check{name, "starts", Warning, "not tried, as " + err.Error(), "mcp-sandbox doctor --pull"}), true
		case isNeeded:
			checks = append(checks, fromError(name, "starts", Failed, err))
		default:
			checks = append(checks, fromError(name, "starts", Absent, err))
		}
		absent[c.Backend] = absent[c.Backend] || err != nil && c == choice(c.Backend, "")
	}
	if !anyWorks && !untried {
		checks = append(checks, Check{"sandboxes", "start", Failed, "no local backend works", "mend one of those above"})
	}
	return checks
}

// unused says what a backend that nothing asks for would need. It says nothing of one that is for another system, and
// leaves an experimental one alone, since to check that is to run it.
func (d doctor) unused(ctx context.Context, m *machine.Machine, name, system string) []Check {
	traits := backend.TraitsOf(name)
	unused, err := all.New(name, m)
	if err == nil && !traits.Experimental {
		err = unused.Check(ctx, driver.Request{}, d.progress)
	}
	part := backend.Describe(name, "", false)
	switch {
	case errors.Is(err, errors.ErrUnsupported), cmp.Or(traits.System, system) != system:
		return nil
	case err != nil:
		return []Check{fromError(part, "starts", Absent, err)}
	}
	return []Check{{Part: part, Name: "starts", Status: Absent, Detail: "not tried, as no server uses it", Fix: "mcp-sandbox sandbox-all NAME --backend " + name}}
}

// keys checks the key of each backend that needs one. It starts no sandbox there, since that is billed.
func keys(ctx context.Context, m *machine.Machine, policies []*policy.Policy) (checks []Check) {
	accounts := all.Accounts(m)
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		switch place, found, err := accounts[name].CheckKey(ctx); {
		case err == nil:
			checks = append(checks, Check{Part: name, Name: "key", Status: OK, Detail: "accepted, from " + place})
		case slices.ContainsFunc(policies, func(p *policy.Policy) bool { return p.Backend == name }):
			checks = append(checks, fromError(name, "key", Failed, err))
		case !found:
			checks = append(checks, fromError(name, "key", Absent, err))
		default:
			checks = append(checks, fromError(name, "key", Warning, err))
		}
	}
	return checks
}
