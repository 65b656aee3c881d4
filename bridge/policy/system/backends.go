package system

import (
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/internal/hint"
)

// RefuseBackend refuses a backend that is not permitted, or that cannot hold one of the rules.
func (p Policy) RefuseBackend(name string) error {
	err := p.refuseBackend(name)
	if others := slices.DeleteFunc(backend.Names(), func(other string) bool { return p.refuseBackend(other) != nil }); len(others) > 0 {
		return hint.With(err, "move the server with mcp-sandbox sandbox-all --backend %s, unless its entry names a backend itself", others[0])
	}
	return err
}

// Where connections do not pass through the bridge, an install has an open network in the server's own sandbox, and
// any name can be looked up.
func (p Policy) refuseBackend(name string) error {
	switch unchecked := !backend.TraitsOf(name).Egress; {
	case p.rules.Backends != nil && !slices.Contains(p.rules.Backends, backendName{name}):
		return p.refuse(backends, "does not permit the backend %s", backend.Label(name))
	case unchecked && len(p.DeniedHosts) > 0:
		return p.refuse(deniedHosts, "denies hosts, which the backend %s cannot keep out", name)
	case unchecked:
		return p.RefuseStrictly("the backend " + name + ", which cannot keep a server to its hosts")
	}
	return nil
}
