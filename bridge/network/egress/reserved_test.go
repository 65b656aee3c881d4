package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"mcp-sandbox/bridge/network"
)

func TestNoGrantLeadsToAReservedPort(t *testing.T) {
	service, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	port := uint16(service.Addr().(*net.TCPAddr).Port)
	for _, name := range []string{"localhost", "127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]", "host.docker.internal"} {
		address := fmt.Sprint(name, ":", port)
		// freeFor is how many looks find the port free. With 1 it is reserved while the connection is being made.
		for freeFor, want := range []error{errReserved, errReserved, nil} {
			g := &Gateway{
				Rules:    func() Rules { return Rules{Mode: network.Public, Hosts: hosts(t, address)} },
				Reserved: func(p uint16) bool { freeFor--; return p == port && freeFor < 0 },
			}
			conn, err := g.DialContext(t.Context(), "tcp", address)
			if !errors.Is(err, want) || (conn == nil) != (want != nil) {
				t.Errorf("%s gave %v, and should give %v", address, err, want)
			}
			if conn != nil {
				_ = conn.Close()
			}
		}
	}
}

func TestAReservedPortIsOpenOnOtherMachinesOnly(t *testing.T) {
	g := &Gateway{Reserved: func(uint16) bool { return true }}
	far, near := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("127.0.0.2")
	if g.reserved([]netip.Addr{far}, 50000) {
		t.Error("another machine's port is refused")
	}
	if !g.reserved([]netip.Addr{far, near}, 50000) || !g.reserved(nil, 50000) {
		t.Error("a name that also leads here, or that only a proxy resolves, is let through")
	}
	if RemedyFor(network.Host{Name: network.Localhost, Port: 50000}, errReserved) != NoRemedy {
		t.Error("a grant is suggested")
	}
}
