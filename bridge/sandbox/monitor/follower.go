package monitor

import (
	"errors"
	"os"
	"slices"
	"sync"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/peek"
)

// Why a running sandbox no longer fits its policy.
var (
	errFilesTaken    = errors.New("the sandbox was ended, as its policy no longer grants all of its files and variables")
	errMoved         = errors.New("the sandbox is replaced, as its policy now names another backend, image or runtime")
	errFilesGiven    = errors.New("the sandbox is replaced, as its policy now grants more files or variables")
	errShareReplaced = errors.New("the sandbox is replaced, as one of its shares is another file now")
	errSystemChanged = errors.New("the sandbox was ended, as the machine policy has changed")
	errNetworked     = errors.New("the sandbox is replaced, as it started with no network")
)

// grants is a server's policy at one moment, as far as that matters to a sandbox that is running.
type grants struct {
	policy *policy.Policy
	rules  egress.Rules
	// outdated says why the server needs a new sandbox. It is errFilesTaken or errSystemChanged, or can wait for a quiet moment.
	outdated error
}

func (g *grants) ports() wire.Ports {
	return wire.Ports{Outward: g.rules.Ports(""), Served: g.policy.Listen}
}

// egressOf returns where a policy lets its server connect.
func egressOf(p *policy.Policy) egress.Rules {
	return egress.Rules{Mode: p.Net, Hosts: p.Hosts, PublicHosts: p.PublicHosts, Denied: p.DeniedHosts}.Without(p.System.DeniedHosts, p.System.HostRefusal())
}

// follower follows a policy's file, so that `allow` and `deny` need no restart.
type follower struct {
	*plan.Inputs

	mu      sync.Mutex
	seen    os.FileInfo
	current *grants
	offline bool // the sandbox was made with no network
}

func follow(in *plan.Inputs) *follower {
	return &follower{Inputs: in, current: &grants{policy: in.Policy, rules: egressOf(in.Policy.WithHostsOf(in.Invocation))}}
}

// Egress returns where the server may connect now.
func (f *follower) Egress() egress.Rules { return f.look().rules }

// revokedByPolicy says why the sandbox must end now, if its policy has lost files that it can see, or the machine's has changed.
func (f *follower) revokedByPolicy() error {
	if why := f.look().outdated; errors.Is(why, errFilesTaken) || errors.Is(why, errSystemChanged) {
		return why
	}
	return nil
}

// made notes whether the sandbox is being made with a network, and returns the grants that it starts with.
func (f *follower) made(networked bool) *grants {
	f.mu.Lock()
	f.offline, f.seen = !networked, nil
	f.mu.Unlock()
	return f.look()
}

// latest returns what the last look found. Grants that have not changed are the same pointer.
func (f *follower) latest() *grants {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

// look costs a few system calls unless the file has changed. While it is missing or broken, there is no network.
func (f *follower) look() *grants {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.systemChanged() {
		f.current = &grants{policy: &policy.Policy{Net: network.None}, rules: egress.Rules{Mode: network.None}, outdated: errSystemChanged}
	}
	if f.Stored == nil || errors.Is(f.current.outdated, errSystemChanged) {
		return f.current
	}
	now, err := os.Stat(policy.Path(f.Machine.Dir, f.Run.Name))
	if err == nil && peek.Unchanged(f.seen, now) {
		return f.current
	}
	next := &grants{policy: &policy.Policy{Net: network.None}}
	if p, err := policy.Load(f.Machine.Dir, f.Run.Name); err == nil {
		if f.Run.Net != "" && p.Net.Exceeds(f.Run.Net) {
			p.Net = f.Run.Net
		}
		p = p.Under(f.Policy.System)
		next = &grants{policy: p, outdated: f.outdatedBy(p)}
	}
	if errors.Is(f.current.outdated, errFilesTaken) {
		next.outdated = errFilesTaken // it is being ended for that
	}
	next.rules = egressOf(next.policy.WithHostsOf(f.Invocation))
	f.seen, f.current = now, next
	return next
}

// systemChanged reports whether the sandbox was admitted under another machine policy than holds now. Only a new start
// applies every rule of that.
func (f *follower) systemChanged() bool {
	if f.ReadSystem == nil {
		return false
	}
	now, err := f.ReadSystem()
	return err != nil || now.Digest != f.Policy.System.Digest
}

func (f *follower) outdatedBy(p *policy.Policy) error {
	now, before := p, f.Stored.Under(f.Policy.System)
	if !f.Policy.Traits().Shares { // of all that is compared, it has only variables
		now = new(*before)
		now.Variables = p.Variables
	}
	switch now.FilesSince(before) {
	case policy.Narrower:
		return errFilesTaken
	case policy.Wider:
		return errFilesGiven
	}
	// A policy with no backend is given the one that its launch has chosen.
	if before.Backend != "" && now.Backend != before.Backend || now.Image != before.Image || now.Runtime != before.Runtime {
		return errMoved
	}
	if !f.offline || p.Net == network.None {
		return nil
	}
	// A host needs only a listener, but a company's certificate authority needs variables, which are set at the start.
	remote := func(h network.Host) bool { return h.Name != network.Localhost }
	if f.Machine.Network().CA != "" && (p.Net == network.Public || slices.ContainsFunc(slices.Concat(p.Hosts, p.PublicHosts), remote)) {
		return errNetworked
	}
	return nil
}
