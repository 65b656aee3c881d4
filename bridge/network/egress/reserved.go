package egress

import (
	"errors"
	"net/netip"
	"slices"
)

var errReserved = errors.New("it is mcp-sandbox's own page, which no server may reach")

// reserved reports whether a connection to port of one of ips could lead to a reserved port of this machine. With no
// ips a proxy resolves the name, and it could lead anywhere.
func (g *Gateway) reserved(ips []netip.Addr, port uint16) bool {
	here := func(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() }
	return g.Reserved != nil && (len(ips) == 0 || slices.ContainsFunc(ips, here)) && g.Reserved(port)
}
