package policy

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
)

// cloudTTL is short because time on E2B is paid for.
const cloudTTL = 30 * time.Minute

// UsualTTL returns the time to live on the policy's backend, for where it names none.
func (p *Policy) UsualTTL() time.Duration {
	if p.Backend == launch.E2B {
		return cloudTTL
	}
	return localTTL
}

// SetBackend records where the server runs. On E2B, what only the local backends can do is dropped.
func (p *Policy) SetBackend(name string) {
	if p.Backend = name; name == launch.E2B {
		p.Image, p.Runtime, p.Secrets = "", "", nil
	}
}

// Ties lists what the policy grants that a sandbox in the cloud cannot have.
func (p *Policy) Ties() []string {
	var ties []string
	for _, s := range p.Shares {
		if !p.copies(s.Path) {
			ties = append(ties, "the path "+s.Path)
		}
	}
	for _, path := range p.VariablePaths {
		ties = append(ties, "the path "+path)
	}
	for _, h := range slices.Concat(p.Hosts, p.PublicHosts) {
		if p.Net != address.None && !h.PassesCloud(p.Net) {
			ties = append(ties, "the host "+h.String())
		}
	}
	for _, port := range p.Listen {
		ties = append(ties, fmt.Sprintf("a listener on port %d", port))
	}
	if p.SignIn {
		ties = append(ties, "your browser, to sign in")
	}
	if len(p.Carry) > 0 {
		ties = append(ties, "a home that lasts, for its data")
	}
	if p.Known.NeedsBrowser() {
		ties = append(ties, "a browser whose files reach this machine")
	}
	if p.VariableHosts && p.Net == address.Allowlist {
		ties = append(ties, "hosts that are known only at launch")
	}
	return ties
}

// StaysLocal says why a server must not be moved to E2B, or returns nil.
func (p *Policy) StaysLocal(shape launch.Shape) error {
	if !shape.FitsCloud() {
		return errors.New("its code is on this machine, and not in a package registry")
	}
	if p.Image != "" {
		return fmt.Errorf("it needs the image %s", p.Image)
	}
	if ties := p.Ties(); len(ties) > 0 {
		return fmt.Errorf("it needs %s, which a sandbox in the cloud cannot have", ties[0])
	}
	return nil
}
