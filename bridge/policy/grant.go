package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// Change is what `allow` or `deny` is given.
type Change struct {
	Hosts  []string // HOST or HOST:PORT
	Paths  []string // PATH or PATH:ro
	Listen []string // ports
	Env    []string // names of variables
	Fetch  []string // secrets, as a refusal spells them
	Tools  []string
	SignIn bool
	// OwnPages is for the pages that the server serves itself.
	OwnPages bool
	// Project is Read or Write, for the open project. Deny takes all of it away.
	Project Access
	Net     network.Mode
	// Reached are hosts that the server has reached and is to keep, at public addresses only.
	Reached []network.Host
	Dir     string // where relative paths start
	// Confirmed are the resolved paths that the user has said yes to, after being told what they hold.
	Confirmed []string
}

// UnconfirmedError is Allow's answer to a credential or system path that the change does not have as confirmed.
type UnconfirmedError struct {
	Share
	Holds error
}

func (e *UnconfirmedError) Error() string {
	return fmt.Sprintf("%s needs your confirmation: %v", e.Path, e.Holds)
}

// Validate refuses a change that is empty or misspelt.
func (c Change) Validate() error {
	if len(c.Hosts)+len(c.Paths)+len(c.Listen)+len(c.Env)+len(c.Fetch)+len(c.Tools) == 0 && c.Net == "" && !c.SignIn && !c.OwnPages && c.Project == "" || slices.Contains(slices.Concat(c.Paths, c.Fetch, c.Tools), "") {
		return errors.New("name what to change, with --host, --path, --project, --env, --tool, --listen, --sign-in, --own-pages or --net")
	}
	hosts, _, err := c.parse()
	for _, key := range c.Env {
		err = cmp.Or(err, variables.Check(key))
	}
	for _, h := range hosts {
		if h.MatchesNothing() {
			return fmt.Errorf("%s is neither a name nor an address, and would match nothing", h)
		}
	}
	return err
}

func (c Change) parse() (hosts []network.Host, ports []uint16, err error) {
	for _, text := range c.Listen {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil || port == 0 {
			return nil, nil, fmt.Errorf("--listen: %q is not a port from 1 to 65535", text)
		}
		ports = append(ports, uint16(port))
	}
	// A URL may hold a login or a key, so it is not quoted.
	if slices.ContainsFunc(c.Hosts, func(h string) bool { return strings.ContainsAny(h, "/@?") }) {
		return nil, nil, hint.With(errors.New("a URL or a range is not HOST or HOST:PORT"), "give only its host, such as api.example.com")
	}
	hosts, err = network.ParseAll(c.Hosts)
	return hosts, ports, err
}

// Allow grants on the user's word, which the rules for inferring do not bind. What they would refuse must be confirmed.
func Allow(r *files.Rules, p *Policy, c Change) error {
	ceiling, err := system.Load(r.Home)
	if err = cmp.Or(err, c.beyond(r, p, ceiling)); err != nil {
		return err
	}
	hosts, ports, err := c.parse()
	if c.Net == network.None && len(hosts) > 0 {
		return hint.With(errors.New("--host has no effect with --net none"), "leave out one of them")
	}
	net, needs := p.Net, p.LocalNeeds()
	for _, h := range hosts {
		err = cmp.Or(err, p.allowHost(h))
	}
	for _, key := range c.Env {
		err = cmp.Or(err, p.refuseRedirection(key))
	}
	for _, path := range c.Paths {
		// A pattern, or a name that does not exist yet, can only have its denial lifted.
		if share := mountFlag(r, path, c.Dir); !undenyPath(r, p, path, c.Dir) || peek.Exists(share.Path) {
			err = cmp.Or(err, checkSpelling(path), allowPath(r, p, share, c.Confirmed))
		}
	}
	if c.Project != "" {
		err = cmp.Or(err, allowProject(r, p, c.Project))
	}
	if c.Project != "" || len(c.Paths) > 0 {
		p.SupportGit()
	}
	p.PublicHosts = appendNew(p.PublicHosts, slices.DeleteFunc(slices.Clone(c.Reached), p.Denies)...)
	p.Listen, p.SignIn = appendNew(p.Listen, ports...), p.SignIn || c.SignIn
	p.DeniedListen = slices.DeleteFunc(p.DeniedListen, func(port uint16) bool { return slices.Contains(ports, port) })
	p.DeniedSignIn = p.DeniedSignIn && !c.SignIn
	p.OwnPages, p.DeniedOwnPages = p.OwnPages || c.OwnPages, p.DeniedOwnPages && !c.OwnPages
	p.Variables.Allow(c.Env, c.Fetch)
	p.DeniedTools = slices.DeleteFunc(p.DeniedTools, func(tool string) bool { return slices.Contains(c.Tools, tool) })
	p.chooseNet(c.Net)
	return cmp.Or(err, p.honours(net, needs))
}

// beyond refuses a grant that the machine policy would leave without effect.
func (c Change) beyond(r *files.Rules, p *Policy, ceiling system.Policy) (err error) {
	refuse := func(what string, why error) {
		if why != nil {
			err = cmp.Or(err, fmt.Errorf("%s cannot be allowed: %w", what, why))
		}
	}
	hosts, _, _ := c.parse() // Allow reports the error
	for _, h := range hosts {
		refuse(h.String(), ceiling.RefuseHost(h))
	}
	for _, flag := range c.Paths {
		refuse(flag, ceiling.RefusePath(mountFlag(r, flag, c.Dir).Path))
	}
	for _, key := range c.Env {
		refuse(key, ceiling.RefuseVariable(key))
	}
	if c.Project != "" && p.Project != "" {
		refuse(p.Project, ceiling.RefusePath(p.Project))
	}
	if c.Net == network.Public {
		refuse("the public network", ceiling.RefuseStrictly("hosts that are not listed"))
	}
	return err
}

// Deny takes away, for good: what is denied is not inferred again. It never widens the network.
func Deny(r *files.Rules, p *Policy, c Change) error {
	hosts, ports, err := c.parse()
	net, needs := p.Net, p.LocalNeeds()
	for _, h := range hosts {
		p.denyHost(h)
	}
	for _, path := range c.Paths {
		err = cmp.Or(err, denyPath(r, p, path, c.Dir))
	}
	if c.Project != "" {
		p.denyProject()
	}
	for _, port := range ports {
		p.denyPort(port)
	}
	if len(c.Fetch) > 0 && p.Confinement() == "" {
		err = cmp.Or(err, hint.With(errors.New("--fetch is for a project's entry, and your own needs no yes"), "deny the variable, with --env"))
	}
	p.Variables.Deny(c.Env, c.Fetch)
	p.DeniedTools = appendNew(p.DeniedTools, c.Tools...)
	p.SignIn, p.DeniedSignIn = p.SignIn && !c.SignIn, p.DeniedSignIn || c.SignIn
	p.OwnPages, p.DeniedOwnPages = p.OwnPages && !c.OwnPages, p.DeniedOwnPages || c.OwnPages
	if c.Net == network.Public && p.Net != network.None {
		p.chooseNet(network.Allowlist)
	} else if c.Net != "" {
		p.chooseNet(network.None)
	}
	return cmp.Or(err, p.honours(net, needs))
}

// allowHost lifts only the denials of that very name, so a wildcard gives back no name below it.
func (p *Policy) allowHost(h network.Host) error {
	if ip, literal := h.Literal(); literal && (ip.Is6() || h.Name != network.Localhost && backend.IsGVisor(p.Runtime)) {
		return hint.With(fmt.Errorf("its sandbox cannot dial the bare address %s", h), "allow a name that leads there")
	}
	p.DeniedHosts = slices.DeleteFunc(p.DeniedHosts, func(d network.Host) bool { return d.Name == h.Name && (d.Port == 0 || h.Covers(d)) })
	if h.DeniedDespite([]network.Host{h}, p.DeniedHosts) {
		return hint.With(fmt.Errorf("%s is under a wildcard that is denied", h), "allow the wildcard, or remove it from denied_hosts in the policy")
	}
	p.Hosts = appendNew(p.Hosts, h)
	if p.Net == network.None {
		p.Net = network.Allowlist
	}
	return nil
}

// denyHost takes a host away, in every network mode. Without a port, that is on all ports.
func (p *Policy) denyHost(h network.Host) {
	p.DeniedHosts = appendNew(p.DeniedHosts, h)
	p.Hosts = slices.DeleteFunc(p.Hosts, func(g network.Host) bool { return g.DeniedBy([]network.Host{h}) || p.Denies(g) })
	p.PublicHosts = slices.DeleteFunc(p.PublicHosts, p.Denies)
}

// allowPath shares a path on the user's word.
func allowPath(r *files.Rules, p *Policy, share Share, confirmed []string) error {
	share.Resolved = files.Resolve(share.Path)
	if err := r.Forbid(share.Resolved); err != nil {
		return hint.With(fmt.Errorf("%s cannot be shared: %w", share.Path, err), "name the folders that the server needs")
	}
	info, err := os.Stat(share.Path)
	if err != nil {
		return hint.With(fmt.Errorf("%s: %w", share.Path, errors.Unwrap(err)), "create it, or correct the path")
	}
	if i := slices.IndexFunc(p.DeniedPaths, func(d string) bool { return patterns(d).Covers(filepath.ToSlash(share.Resolved)) }); i >= 0 {
		return hint.With(fmt.Errorf("%s is covered by the denial of %s", share.Path, p.DeniedPaths[i]), "allow that first, spelt the same way")
	}
	again := slices.ContainsFunc(p.Shares, func(s Share) bool {
		return !s.Inferred && files.SamePath(s.Resolved, share.Resolved) && (share.ReadOnly || !s.ReadOnly)
	})
	if holds := r.Refuse(share.Path, info.Mode()); holds != nil && !again && !slices.Contains(confirmed, share.Resolved) {
		return &UnconfirmedError{share, holds}
	}
	p.Shares = append(slices.DeleteFunc(p.Shares, func(s Share) bool { return files.SamePath(s.Path, share.Path) }), share)
	return nil
}

// userAllowed reports whether the user has shared a resolved path, or a folder above it other than the home folder.
func userAllowed(r *files.Rules, p *Policy, path string) bool {
	return slices.ContainsFunc(p.Shares, func(s Share) bool {
		return !s.Inferred && files.Within(path, files.Resolve(s.Path)) && !files.SamePath(files.Resolve(s.Path), r.Home)
	})
}
