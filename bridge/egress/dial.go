package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"mcp-sandbox/bridge/address"
)

// dial resolves host once, and connects only to addresses that it has checked.
func (g *Gateway) dial(ctx context.Context, rules Rules, host address.Host) (net.Conn, Event) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via := g.Proxy.route(host)
	ips, err := resolve(ctx, host)
	listed := slices.ContainsFunc(slices.Concat(rules.Hosts, rules.PublicHosts), func(g address.Host) bool { return g.Name == host.Name })
	if err != nil && via != nil && (listed || !via.onThisMachine() && via.mayResolve(host)) {
		conn, err := via.connect(ctx, host.String()) // behind some proxies, only the proxy can resolve
		return conn, Event{Host: host, Failed: err}
	}
	if err != nil {
		return nil, Event{Host: host, Failed: err}
	}
	own, err := ownNetworks()
	if err != nil {
		return nil, Event{Host: host, Failed: err}
	}
	var refused error
	ips = slices.DeleteFunc(ips, func(ip netip.Addr) bool {
		why := rules.admitAddress(host, ip, own)
		refused = cmp.Or(refused, why)
		return why != nil
	})
	if len(ips) == 0 {
		return nil, Event{Host: host, Refused: refused}
	}
	var conn net.Conn
	switch {
	case via == nil || address.Classify(ips[0]) > address.Tunnel:
		conn, err = dialFirst(ctx, ips, host.Port)
	case via.onThisMachine(), refused != nil:
		conn, err = via.connect(ctx, netip.AddrPortFrom(ips[0], host.Port).String())
	default:
		conn, err = via.connect(ctx, host.String()) // a company's proxy goes by names
	}
	return conn, Event{Host: host, Failed: err}
}

func resolve(ctx context.Context, host address.Host) ([]netip.Addr, error) {
	if host.Name == address.Localhost {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host.Name)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips, err
}

// dialFirst tries each address in turn, giving all but the last only a short while.
func dialFirst(ctx context.Context, ips []netip.Addr, port uint16) (net.Conn, error) {
	var first error
	for i, ip := range ips {
		var dialer net.Dialer
		if i < len(ips)-1 {
			dialer.Timeout = 2 * time.Second
		}
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(ip, port).String())
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func ownNetworks() ([]netip.Prefix, error) {
	addrs, err := net.InterfaceAddrs()
	var own []netip.Prefix
	for _, a := range addrs {
		if p, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, p)
		}
	}
	return own, err
}
