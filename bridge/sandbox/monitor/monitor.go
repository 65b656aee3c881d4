// Package monitor stays with a server's sandbox while it runs. It applies changes of the policy (follower.go), lets in
// what may come in (ports.go, pages.go), follows its shares (paths.go), finds the paths that it lacks (lookups.go,
// programs.go, noise.go), notes what was refused (recorder.go), and tells the client about that (explain.go, answers.go).
// It chooses no driver, and ends no sandbox.
package monitor

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/inbound"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/review"
)

const lookEvery = 500 * time.Millisecond

// Monitor stays with one sandbox. Call Start.
type Monitor struct {
	*follower
	*recorder
	visible *policy.VisiblePaths // nil on a backend without shares
	copied  []string             // where the folders of --fs are
	sandbox driver.Inbound       // nil if nothing can be let in
	pages   pages
	lookups lookups
	answers answers
	logged  loggedPorts

	mounts    []policy.Mount // the plan's
	review    *review.Review // nil unless the server's calls are unchecked
	unchecked string         // why they are
	replaced  atomic.Bool    // a share that it cannot write is another file now

	applying sync.Mutex
	applied  *grants

	opening sync.Mutex
	open    map[uint16]*inbound.Port // nil once the sandbox has ended
}

// New returns the monitor of a server that has yet to be planned. tell is given lines for the log.
func New(in *plan.Inputs, tell func(string)) *Monitor {
	m := &Monitor{follower: follow(in), recorder: &recorder{start: in, tell: tell, told: map[string]bool{}}, open: map[uint16]*inbound.Port{}}
	if in.Policy.Traits().Shares {
		m.visible = in.Visible()
	}
	return m
}

// Equip gives a plan its network, as the policy has it now. An install may have taken minutes.
func (m *Monitor) Equip(p *plan.Plan) {
	if m.copied, m.mounts = p.Copies.Folders(), p.Mounts; !m.Policy.Traits().Egress {
		return
	}
	m.planLookups(p)
	m.planPrograms(p)
	p.Network = m.Egress().Mode != network.None
	m.applied = m.made(p.Network)
	p.Ports = m.applied.ports()
	// Every server finds the stand-ins, so that one that may not sign in is refused in words.
	p.Path = slices.Insert(p.Path, 0, wire.OpenerDir)
	if m.applied.policy.SignIn {
		p.Env["BROWSER"] = wire.Opener
	}
}

// attend begins once the server runs, and goes on until its sandbox ends.
func (m *Monitor) attend(s driver.Sandbox) {
	m.noteLimits()
	m.notePathRules()
	if reachable, ok := s.(driver.Inbound); ok && m.Policy.Traits().Egress {
		m.sandbox = reachable
		go m.sandbox.ServePages(m.askedFor)
		go m.watchPolicy()
		if m.review != nil {
			go m.review.Watch(m.sandbox.Ended())
		}
	}
}

// Apply tells the sandbox where to listen. If that fails it is tried again, and the gateway decides either way.
func (m *Monitor) Apply() {
	m.applying.Lock()
	defer m.applying.Unlock()
	g := m.latest()
	if g == m.applied || m.sandbox == nil {
		return
	}
	ports, old := g.ports(), m.applied.ports()
	if slices.Equal(old.Outward, ports.Outward) && slices.Equal(old.Served, ports.Served) || m.sandbox.Listen(ports) == nil {
		m.applied = g
	}
}

func (m *Monitor) watchPolicy() {
	defer m.pages.close()
	defer m.closePorts()
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		g := m.look()
		m.Apply()
		m.serve(g)
		m.reconsiderPage(g)
		m.noteListeners()
		select {
		case <-ticker.C:
		case <-m.sandbox.Ended():
			return
		}
	}
}
