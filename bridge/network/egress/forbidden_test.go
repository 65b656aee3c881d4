package egress

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

var errForbidden = errors.New("forbidden")

func TestAForbiddenHostIsNotReachedByItsAddress(t *testing.T) {
	service, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	granted := hosts(t, service.Addr().String())
	rules := Rules{Mode: network.Public, Hosts: granted}.Without(hosts(t, "*.a.test"), errForbidden)
	ours, theirs := net.Pipe()
	defer ours.Close()
	bridge := wire.BridgeEnd(ours)
	guest := wire.GuestEnd(theirs)
	go (&Gateway{Rules: func() Rules { return rules }}).Serve(bridge)
	for name, passes := range map[string]bool{"X.a.test": false, "b.test": true} {
		stream, _ := guest.OpenStream()
		var answer wire.Answer
		if err := errors.Join(wire.Send(stream, wire.Question{Host: granted[0].Name, Port: granted[0].Port}), wire.Receive(stream, wire.FromBridge, &answer)); err != nil {
			t.Fatal(err)
		}
		_, _ = stream.Write(hello(name))
		_ = stream.Close()
		conn, _ := service.Accept()
		if got, _ := io.ReadAll(conn); (len(got) > 0) != passes {
			t.Errorf("%d bytes of a hello for %s passed", len(got), name)
		}
		_ = conn.Close()
	}
	if got := nameIn(bytes.NewBufferString("GET / HTTP/1.1\r\nHost: X.a.test.:80\r\n\r\n"), 80); got != "x.a.test" {
		t.Errorf("the request names %q", got)
	}
}

func TestAForbiddenAddressIsNotReachedByAName(t *testing.T) {
	named := hosts(t, "a.test:443")
	rules := Rules{Mode: network.Allowlist, Hosts: named}.Without(hosts(t, "93.184.216.34"), errForbidden)
	for address, want := range map[string]error{"93.184.216.34": errForbidden, "64:ff9b::5db8:d822": errForbidden, "93.184.216.35": nil} {
		if err := rules.admitAddress(named[0], netip.MustParseAddr(address), nil); !errors.Is(err, want) {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestOnlyAUsersDenialOfLocalhostSparesAnAddressThatIsGranted(t *testing.T) {
	granted, denied := hosts(t, "127.0.0.2:5432 localhost:8080"), hosts(t, "localhost:5432")
	users := Rules{Mode: network.Allowlist, Hosts: granted, Denied: denied}
	for host, want := range map[string]error{"127.0.0.2:5432": nil, "127.0.0.1:8080": nil, "127.0.0.1:5432": errDenied, "127.0.0.3:5432": errDenied} {
		if err := users.Foresee(hosts(t, host)[0]); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", host, err, want)
		}
	}
	if err := users.Without(denied, errForbidden).Foresee(granted[0]); !errors.Is(err, errForbidden) {
		t.Errorf("a forbidden address gave %v", err)
	}
}
