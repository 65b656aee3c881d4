package network

import (
	"net/netip"
	"slices"
	"strings"
)

// Class says who can be behind an IP address.
type Class int

const (
	// Global is the public internet.
	Global Class = iota
	// Tunnel is 198.18/15, which VPNs hand out in place of a name's real address.
	Tunnel
	// Local is this machine, its network, and everything else that is not global.
	Local
	// LinkLocal also takes in the clouds' metadata services, wherever they live.
	LinkLocal
)

// Classify judges ip, and for the IPv6 forms that carry an IPv4 address, that address.
func Classify(ip netip.Addr) Class {
	ip = carried(ip.WithZone(""))
	switch {
	case ip.IsLinkLocalUnicast(), within(ip, "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::/32"):
		return LinkLocal
	case within(ip, "198.18.0.0/15"):
		return Tunnel
	case !ip.IsGlobalUnicast(), ip.IsPrivate(), ip.Is6() && !within(ip, "2000::/3"),
		within(ip, "0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.51.100.0/24",
			"203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "3fff::/20"):
		return Local
	}
	return Global
}

// carried unwraps IPv4-mapped, NAT64 and 6to4 addresses.
func carried(ip netip.Addr) netip.Addr {
	b := ip.As16()
	switch {
	case within(ip, "64:ff9b::/96"):
		return netip.AddrFrom4([4]byte(b[12:]))
	case within(ip, "2002::/16"):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return ip.Unmap()
}

func within(ip netip.Addr, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(ip) })
}

// LooksLocal reports whether h's spelling alone shows that the internet cannot reach it. It resolves nothing.
func (h Host) LooksLocal() bool {
	if ip, ok := h.Literal(); ok {
		return Classify(ip) != Global
	}
	dot := strings.LastIndexByte(h.Name, '.')
	return dot < 0 || slices.Contains([]string{"localhost", "local", "internal", "lan", "home", "corp", "arpa"}, h.Name[dot+1:])
}

// PassesCloud reports whether a sandbox in E2B's cloud can reach h, if it is granted in that mode. The firewall
// there knows a connection's name only from HTTP and TLS on their usual ports.
func (h Host) PassesCloud(mode Mode) bool {
	_, literal := h.Literal()
	return !h.LooksLocal() && (mode == Public || literal || slices.Contains([]uint16{0, 80, 443}, h.Port))
}

// DeniedBy reports whether one of the denials takes in h. One with no port is for all ports, where a grant with none is
// for the web's two. An address is also judged by the IPv4 one that it carries, and all of loopback as localhost.
func (h Host) DeniedBy(denials []Host) bool {
	same := h.Name
	if ip, literal := h.Literal(); literal && carried(ip).IsLoopback() {
		same = Localhost
	} else if literal {
		same = carried(ip).String()
	}
	return slices.ContainsFunc(denials, func(d Host) bool { return (d.Names(h.Name) || d.Names(same)) && (d.Port == 0 || d.Port == h.Port) })
}

// DeniedDespite is DeniedBy for a user's denials. One of localhost spares another address of loopback that is granted by its number.
func (h Host) DeniedDespite(grants, denials []Host) bool {
	if h.Name != Localhost && slices.ContainsFunc(grants, func(g Host) bool { return g.Name == h.Name && g.Covers(h) }) {
		denials = slices.DeleteFunc(slices.Clone(denials), func(d Host) bool { return d.Name == Localhost })
	}
	return h.DeniedBy(denials)
}

// MatchesNothing reports whether h is a part of an address, or one that is spelt in another way. No domain ends in a number.
func (h Host) MatchesNothing() bool {
	_, literal := h.Literal()
	return !literal && strings.Trim(h.Name[strings.LastIndexByte(h.Name, '.')+1:], "0123456789") == ""
}
