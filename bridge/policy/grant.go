package policy

import (
	"fmt"
	"os"
	"slices"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/internal/hint"
)

// AllowHost grants a host on the user's word.
func (p *Policy) AllowHost(h address.Host) error {
	p.DeniedHosts = slices.DeleteFunc(p.DeniedHosts, func(d address.Host) bool { return h.Covers(d) || d.Name == h.Name && d.Port == 0 })
	if p.deniesHost(h) {
		return hint.With(fmt.Errorf("%s is under a wildcard that is denied", h), "allow the wildcard, or remove it from denied_hosts in the policy")
	}
	p.Hosts = appendNew(p.Hosts, h)
	if p.Net == address.None {
		p.Net = address.Allowlist
	}
	return nil
}

// DenyHost takes a host away, in every network mode. Without a port, that is on all ports.
func (p *Policy) DenyHost(h address.Host) {
	p.DeniedHosts = appendNew(p.DeniedHosts, h)
	p.Hosts = slices.DeleteFunc(p.Hosts, p.deniesHost)
	p.PublicHosts = slices.DeleteFunc(p.PublicHosts, p.deniesHost)
}

// AllowPath shares PATH or PATH:ro on the user's word. A relative path starts from dir.
func (r *Rules) AllowPath(p *Policy, flag, dir string) error {
	share := r.mountFlag(flag, dir)
	if _, err := os.Stat(share.Path); err != nil {
		return hint.With(err, "create it, or correct the path")
	}
	share.Resolved = resolve(share.Path)
	if err := r.forbid(share.Resolved); err != nil {
		return hint.With(fmt.Errorf("%s cannot be shared: %w", share.Path, err), "name the folders that the server needs")
	}
	p.DeniedPaths = slices.DeleteFunc(p.DeniedPaths, func(d string) bool { return samePath(d, share.Resolved) })
	if withinAny(share.Resolved, p.DeniedPaths) {
		return hint.With(fmt.Errorf("%s is in a folder that is denied", share.Path), "allow that folder, or remove it from denied_paths in the policy")
	}
	p.Shares = append(slices.DeleteFunc(p.Shares, func(s Share) bool { return samePath(s.Path, share.Path) }), share)
	return nil
}

// DenyPath takes a path away, and hides it in any shared folder that holds it.
func (r *Rules) DenyPath(p *Policy, flag, dir string) {
	path := r.mountFlag(flag, dir).Path
	p.DeniedPaths = appendNew(p.DeniedPaths, resolve(path))
	p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool { return within(s.Path, path) || within(resolve(s.Path), resolve(path)) })
}
