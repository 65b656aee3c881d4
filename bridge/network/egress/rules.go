// Package egress is a sandbox's only way out: it decides on each name and connection that the guest asks for, and
// dials. It trusts nothing that the guest sends.
package egress

import (
	"errors"
	"net/netip"
	"slices"

	"mcp-sandbox/bridge/network"
)

// Why a connection is refused.
var (
	errNoNetwork = errors.New("the server has no network")
	ErrUnlisted  = errors.New("it is not on the server's allowlist")
	errDenied    = errors.New("it is denied")
	errLocal     = errors.New("it is on this machine or its local network")
	errLinkLocal = errors.New("it is a link-local or metadata address")
	errUnchecked = errors.New("only the proxy could say where it leads, which may be this machine or its local network")
)

// Rules are the network part of a policy.
type Rules struct {
	Mode        network.Mode
	Hosts       []network.Host // with a port, or as an address, these may be local
	PublicHosts []network.Host
	Denied      []network.Host

	forbidden []network.Host
	whyNot    error
}

// Without returns the rules with some hosts refused before all else, for the reason given.
func (r Rules) Without(hosts []network.Host, why error) Rules {
	r.forbidden, r.whyNot = hosts, why
	return r
}

// servicePorts are open in public mode. The guest must listen on a port to carry a connection, and cannot listen
// on all of them.
func servicePorts() []uint16 {
	return []uint16{80, 443, 21, 22, 25, 43, 143, 465, 587, 636, 993, 995, 1433, 1521, 3306, 5432, 5671, 6333, 6334,
		6379, 6380, 6443, 6543, 7687, 8443, 8883, 9092, 9093, 9243, 9418, 9440, 27017}
}

// Ports returns where the guest should listen for name, or for any host if name is "".
func (r Rules) Ports(name string) []uint16 {
	var ports []uint16
	if r.Mode == network.None {
		return nil
	}
	if r.Mode == network.Public {
		ports = servicePorts()
	}
	for _, h := range slices.Concat(r.Hosts, r.PublicHosts) {
		if name == "" || h.Names(name) {
			ports = append(ports, h.Ports()...)
		}
	}
	return ports
}

// admit decides on a host before it is resolved, so that a refused name reaches no DNS server. Port 0 asks about
// the name on any port.
func (r Rules) admit(h network.Host) error {
	listed := func(g network.Host) bool { return g.Covers(h) || h.Port == 0 && g.Names(h.Name) }
	switch {
	case h.DeniedBy(r.forbidden):
		return r.whyNot
	case r.Mode != network.Allowlist && r.Mode != network.Public:
		return errNoNetwork
	case h.DeniedDespite(r.Hosts, r.Denied):
		return errDenied
	case r.Mode == network.Allowlist && !slices.ContainsFunc(r.Hosts, listed) && !slices.ContainsFunc(r.PublicHosts, listed):
		return ErrUnlisted
	}
	return nil
}

// denial says why h is denied, or returns nil.
func (r Rules) denial(h network.Host) error {
	switch {
	case h.DeniedBy(r.forbidden):
		return r.whyNot
	case h.DeniedDespite(r.Hosts, r.Denied):
		return errDenied
	}
	return nil
}

// admitAddress decides on an address that an admitted host resolved to. own are this machine's networks.
func (r Rules) admitAddress(h network.Host, ip netip.Addr, own []netip.Prefix) error {
	_, literal := h.Literal()
	granted := slices.ContainsFunc(r.Hosts, func(g network.Host) bool {
		return g.Name == h.Name && (g.Port == h.Port || literal && g.Covers(h))
	})
	ip = ip.Unmap()
	name, _ := network.Name(ip.String())
	if err := r.denial(network.Host{Name: name, Port: h.Port}); err != nil {
		return err
	}
	class := network.Classify(ip)
	near := slices.ContainsFunc(own, func(p netip.Prefix) bool {
		// IPv6 neighbours have global addresses, in the prefix of our own.
		return p.Addr() == ip || ip.Is6() && class == network.Global && p.Bits() >= 48 && p.Contains(ip)
	})
	switch {
	case class == network.LinkLocal && (!granted || !literal):
		return errLinkLocal
	case granted:
		return nil
	case near, class == network.Local, class == network.Tunnel && literal:
		return errLocal
	}
	return nil
}
