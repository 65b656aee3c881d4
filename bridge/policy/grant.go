package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/internal/hint"
)

// Change is what `allow` or `deny` is given.
type Change struct {
	Hosts  []string // HOST or HOST:PORT
	Paths  []string // PATH or PATH:ro
	Listen []string // ports
	SignIn bool
	Net    address.Mode
	// Reached are hosts that the server has reached and is to keep, at public addresses only.
	Reached []address.Host
	Dir     string // where relative paths start
}

// Validate refuses a change that is empty or misspelt.
func (c Change) Validate() error {
	if len(c.Hosts)+len(c.Paths)+len(c.Listen) == 0 && c.Net == "" && !c.SignIn || slices.Contains(c.Paths, "") {
		return errors.New("name what to change, with --host, --path, --listen, --sign-in or --net")
	}
	_, _, err := c.parse()
	return err
}

func (c Change) parse() (hosts []address.Host, ports []uint16, err error) {
	for _, text := range c.Listen {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return nil, nil, fmt.Errorf("--listen: %q is not a port from 1 to 65535", text)
		}
		ports = append(ports, uint16(port))
	}
	hosts, err = address.ParseAll(c.Hosts)
	return hosts, ports, err
}

// Allow grants on the user's word, which the rules for inferring do not bind.
func (r *Rules) Allow(p *Policy, c Change) error {
	hosts, ports, err := c.parse()
	for _, h := range hosts {
		err = cmp.Or(err, p.allowHost(h))
	}
	for _, path := range c.Paths {
		err = cmp.Or(err, r.allowPath(p, path, c.Dir))
	}
	p.PublicHosts = appendNew(p.PublicHosts, slices.DeleteFunc(slices.Clone(c.Reached), p.Denies)...)
	p.Listen, p.SignIn = appendNew(p.Listen, ports...), p.SignIn || c.SignIn
	p.chooseNet(c.Net)
	return err
}

// Deny takes away, for good: what is denied is not inferred again. It never widens the network.
func (r *Rules) Deny(p *Policy, c Change) error {
	hosts, ports, err := c.parse()
	for _, h := range hosts {
		p.denyHost(h)
	}
	for _, path := range c.Paths {
		r.denyPath(p, path, c.Dir)
	}
	p.Listen = slices.DeleteFunc(p.Listen, func(port uint16) bool { return slices.Contains(ports, port) })
	p.SignIn = p.SignIn && !c.SignIn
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
	if p.Denies(h) {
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
	p.Hosts = slices.DeleteFunc(p.Hosts, p.Denies)
	p.PublicHosts = slices.DeleteFunc(p.PublicHosts, p.Denies)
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

// userAllowed reports whether the user has shared a resolved path, or a folder above it other than the home folder.
func (r *Rules) userAllowed(p *Policy, path string) bool {
	return slices.ContainsFunc(p.Shares, func(s Share) bool {
		return !s.Inferred && within(path, resolve(s.Path)) && !samePath(resolve(s.Path), r.home)
	})
}
