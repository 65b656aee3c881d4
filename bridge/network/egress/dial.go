package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"mcp-sandbox/bridge/network"
)

// permit is what a connection was allowed on: its host, and the addresses of that host which passed the rules.
type permit struct {
	host network.Host
	ips  []netip.Addr // none if the proxy resolved the name
	own  []netip.Prefix
}

// holds reports whether rules, which may have changed since, still allow all of it.
func (p permit) holds(rules Rules) bool {
	refused := func(ip netip.Addr) bool { return rules.admitAddress(p.host, ip, p.own) != nil }
	return rules.admit(p.host) == nil && !slices.ContainsFunc(p.ips, refused)
}

// DialContext connects on a sandbox's behalf and under its rules, for what the bridge fetches in its stead.
func (g *Gateway) DialContext(ctx context.Context, _, hostPort string) (net.Conn, error) {
	host, err := network.Parse(hostPort)
	if err != nil {
		return nil, err
	}
	conn, _, err := g.open(ctx, g.Rules(), host)
	return conn, err
}

// open is the one way to a host: it decides, dials, and reports the outcome.
func (g *Gateway) open(ctx context.Context, rules Rules, host network.Host) (net.Conn, permit, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, allowed, event := g.dial(ctx, rules, host)
	// A port is reserved before it is listened on, so a second look finds one that was reserved meanwhile.
	if conn != nil && event.Failed == nil && g.reserved(allowed.ips, host.Port) {
		_ = conn.Close()
		conn, event = nil, Event{Refused: errReserved}
	}
	event.Host = host
	g.report(event)
	return conn, allowed, cmp.Or(event.Refused, event.Failed)
}

// dial resolves host once, and connects only to addresses that it has checked.
func (g *Gateway) dial(ctx context.Context, rules Rules, host network.Host) (net.Conn, permit, Event) {
	allowed := permit{host: host}
	if err := rules.admit(host); err != nil {
		return nil, allowed, Event{Refused: err}
	}
	via := g.Proxy.route(host)
	ips, err := resolve(ctx, host)
	if g.reserved(ips, host.Port) && (err == nil || via != nil) {
		return nil, allowed, Event{Refused: errReserved}
	}
	if err != nil && via != nil && via.mayResolve(rules, host, func() bool { return resolvesInternet(ctx) }) {
		conn, err := via.connect(ctx, host.String()) // behind some proxies, only the proxy can resolve
		return conn, allowed, Event{Failed: err}
	}
	if err != nil && via != nil && host.LooksLocal() {
		return nil, allowed, Event{Refused: errLocal} // so the user is told how to grant it
	}
	if err != nil && via != nil {
		return nil, allowed, Event{Refused: errUnchecked}
	}
	if err == nil {
		allowed.own, err = ownNetworks()
	}
	if err != nil {
		return nil, allowed, Event{Failed: err}
	}
	var refused error
	for _, ip := range ips {
		if why := rules.admitAddress(host, ip, allowed.own); why != nil {
			refused = cmp.Or(refused, why)
		} else {
			allowed.ips = append(allowed.ips, ip)
		}
	}
	var conn net.Conn
	switch {
	case len(allowed.ips) == 0:
		return nil, allowed, Event{Refused: cmp.Or(refused, errors.New("it has no address"))}
	case via == nil || network.Classify(allowed.ips[0]) > network.Tunnel:
		conn, err = dialFirst(ctx, allowed.ips, host.Port)
	case via.onThisMachine(), refused != nil:
		conn, err = via.connect(ctx, netip.AddrPortFrom(allowed.ips[0], host.Port).String())
	default:
		conn, err = via.connect(ctx, host.String()) // a company's proxy goes by names
	}
	return conn, allowed, Event{Failed: err}
}

func resolve(ctx context.Context, host network.Host) ([]netip.Addr, error) {
	if host.Name == network.Localhost {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host.Name)
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips, err
}

// resolvesInternet reports whether this machine's resolver knows a name that is always there.
func resolvesInternet(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", "a.root-servers.net.")
	return err == nil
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
