package keeper

import (
	"errors"
	"os"
	"slices"
	"sync"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
)

// Why a running sandbox no longer fits its policy.
var (
	errFilesTaken = errors.New("the sandbox was ended, as its policy no longer grants all of its files")
	errFilesGiven = errors.New("the sandbox is replaced, as its policy now grants more files")
	errNetworked  = errors.New("the sandbox is replaced, as it started with no network")
)

// grants is a server's policy at one moment, as far as that matters to a sandbox that is running.
type grants struct {
	policy *policy.Policy
	rules  egress.Rules
	// outdated says why the server needs a new sandbox. It is errFilesTaken, or can wait for a quiet moment.
	outdated error
}

func (g *grants) ports() wire.Ports {
	return wire.Ports{Outward: g.rules.Ports(""), Served: g.policy.Listen}
}

// EgressOf returns where a policy lets its server connect.
func EgressOf(p *policy.Policy) egress.Rules {
	return egress.Rules{Mode: p.Net, Hosts: p.Hosts, PublicHosts: p.PublicHosts, Denied: p.DeniedHosts}
}

// Follower follows a policy's file, so that `allow` and `deny` need no restart.
type Follower struct {
	Start

	mu      sync.Mutex
	seen    os.FileInfo
	current *grants
	offline bool // the sandbox was made with no network
}

// Follow begins with the policy of a start.
func Follow(start Start) *Follower {
	return &Follower{Start: start, current: &grants{policy: start.Policy, rules: EgressOf(start.Policy.WithHostsOf(start.Entry))}}
}

// Egress returns where the server may connect now.
func (f *Follower) Egress() egress.Rules { return f.look().rules }

// Revoked says why the sandbox must end now, if its policy has lost files that it can see. It costs one system call.
func (f *Follower) Revoked() error {
	if errors.Is(f.look().outdated, errFilesTaken) {
		return errFilesTaken
	}
	return nil
}

// Outdated says why the sandbox should be replaced in a quiet moment, as of the last call of Revoked.
func (f *Follower) Outdated() error { return f.latest().outdated }

// made notes whether the sandbox is being made with a network, and returns the grants that it starts with.
func (f *Follower) made(networked bool) *grants {
	f.mu.Lock()
	f.offline, f.seen = !networked, nil
	f.mu.Unlock()
	return f.look()
}

// latest returns what the last look found. Grants that have not changed are the same pointer.
func (f *Follower) latest() *grants {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

// look costs one system call unless the file has changed. While it is missing or broken, there is no network.
func (f *Follower) look() *grants {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Stored == nil {
		return f.current
	}
	now, err := os.Stat(policy.Path(f.Machine.Dir, f.Run.Name))
	if err == nil && f.seen != nil && os.SameFile(now, f.seen) && now.ModTime().Equal(f.seen.ModTime()) && now.Size() == f.seen.Size() {
		return f.current
	}
	next := &grants{policy: &policy.Policy{Net: address.None}}
	if p, err := policy.Load(f.Machine.Dir, f.Run.Name); err == nil {
		if f.Run.Net != "" && p.Net.Exceeds(f.Run.Net) {
			p.Net = f.Run.Net
		}
		next = &grants{policy: p, outdated: f.outdatedBy(p)}
	}
	if errors.Is(f.current.outdated, errFilesTaken) {
		next.outdated = errFilesTaken // it is being ended for that
	}
	next.rules = EgressOf(next.policy.WithHostsOf(f.Entry))
	f.seen, f.current = now, next
	return next
}

func (f *Follower) outdatedBy(p *policy.Policy) error {
	switch p.FilesSince(f.Stored) {
	case policy.Narrower:
		return errFilesTaken
	case policy.Wider:
		return errFilesGiven
	}
	if !f.offline || p.Net == address.None {
		return nil
	}
	// Names and localhost need only a listener. Bare addresses need a route, and a company's certificate authority
	// needs variables, and a guest can set up neither once the server runs.
	needsMore := func(h address.Host) bool {
		_, literal := h.Literal()
		return h.Name != address.Localhost && (literal || f.Machine.Network().CA != "")
	}
	if p.Net == address.Public || slices.ContainsFunc(slices.Concat(p.Hosts, p.PublicHosts), needsMore) {
		return errNetworked
	}
	return nil
}
