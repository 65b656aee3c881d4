package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/internal/hint"
)

// Change is what `allow` or `deny` is given.
type Change struct {
	Hosts []string // HOST or HOST:PORT
	Paths []string // PATH or PATH:ro
	Net   address.Mode
	Dir   string // where relative paths start
}

// Validate refuses a change that is empty or misspelt.
func (c Change) Validate() error {
	if len(c.Hosts)+len(c.Paths) == 0 && c.Net == "" || slices.Contains(c.Paths, "") {
		return errors.New("name what to change, with --host, --path or --net")
	}
	_, err := address.ParseAll(c.Hosts)
	return err
}

// Allow grants on the user's word, which the rules for inferring do not bind.
func (r *Rules) Allow(p *Policy, c Change) error {
	hosts, err := address.ParseAll(c.Hosts)
	for _, h := range hosts {
		err = cmp.Or(err, p.allowHost(h))
	}
	for _, path := range c.Paths {
		err = cmp.Or(err, r.allowPath(p, path, c.Dir))
	}
	p.Net = cmp.Or(c.Net, p.Net)
	return err
}

// Deny takes away, for good: what is denied is not inferred again. It never widens the network.
func (r *Rules) Deny(p *Policy, c Change) error {
	hosts, err := address.ParseAll(c.Hosts)
	for _, h := range hosts {
		p.denyHost(h)
	}
	for _, path := range c.Paths {
		r.denyPath(p, path, c.Dir)
	}
	switch {
	case c.Net == address.Public && p.Net == address.Public:
		p.Net = address.Allowlist
	case c.Net == address.Allowlist, c.Net == address.None:
		p.Net = address.None
	}
	return err
}

func (p *Policy) allowHost(h address.Host) error {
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

// denyHost takes a host away, in every network mode. Without a port, that is on all ports.
func (p *Policy) denyHost(h address.Host) {
	p.DeniedHosts = appendNew(p.DeniedHosts, h)
	p.Hosts = slices.DeleteFunc(p.Hosts, p.deniesHost)
	p.PublicHosts = slices.DeleteFunc(p.PublicHosts, p.deniesHost)
}

// allowPath shares PATH or PATH:ro on the user's word. A relative path starts from dir.
func (r *Rules) allowPath(p *Policy, flag, dir string) error {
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

// denyPath takes a path away, and hides it in any shared folder that holds it.
func (r *Rules) denyPath(p *Policy, flag, dir string) {
	path := r.mountFlag(flag, dir).Path
	p.DeniedPaths = appendNew(p.DeniedPaths, resolve(path))
	p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool { return within(s.Path, path) || within(resolve(s.Path), resolve(path)) })
}
