package egress

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

func listen(t *testing.T) *net.TCPListener {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func accept(t *testing.T, l *net.TCPListener) *net.TCPConn {
	conn, err := l.AcceptTCP()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * recheckEvery))
	return conn
}

// takenConnection has a gateway take a server's socket, and returns the two far ends.
func takenConnection(t *testing.T, rules *atomic.Pointer[Rules]) (server net.Conn, service *net.TCPConn, guest *yamux.Session) {
	inside, outside := listen(t), listen(t)
	port := uint16(outside.Addr().(*net.TCPAddr).Port)
	rules.Store(&Rules{Mode: network.Allowlist, Hosts: []network.Host{{Name: network.Localhost, Port: port}}})
	server, err := net.Dial("tcp4", inside.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	_ = server.SetDeadline(time.Now().Add(30 * recheckEvery))
	sockets := map[int]*net.TCPConn{7: accept(t, inside)}

	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	go (&Gateway{Rules: func() Rules { return *rules.Load() }, Take: func(fd int) *net.TCPConn { return sockets[fd] }}).Serve(wire.BridgeEnd(ours))
	guest = wire.GuestEnd(theirs)
	stream, err := guest.OpenStream()
	if err != nil {
		t.Fatal(err)
	}
	var answer wire.Answer
	err = errors.Join(wire.Send(stream, wire.Question{Host: network.Localhost, Port: port, Socket: 7}), wire.Receive(stream, wire.FromBridge, &answer), stream.Close())
	if err != nil || !answer.OK || !answer.Taken {
		t.Fatalf("%+v, %v", answer, err)
	}
	return server, accept(t, outside), guest
}

func TestATakenSocketCarriesEachDirectionToItsEnd(t *testing.T) {
	server, service, _ := takenConnection(t, new(atomic.Pointer[Rules]))
	for _, way := range [][2]*net.TCPConn{{server.(*net.TCPConn), service}, {service, server.(*net.TCPConn)}} {
		_, err := io.WriteString(way[0], "text")
		if err = errors.Join(err, way[0].CloseWrite()); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(way[1]); string(got) != "text" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestATakenSocketEndsWithItsGrantOrItsSandbox(t *testing.T) {
	for _, ends := range []string{"grant", "sandbox"} {
		var rules atomic.Pointer[Rules]
		server, service, guest := takenConnection(t, &rules)
		if ends == "grant" {
			rules.Store(&Rules{Mode: network.None})
		} else {
			_ = guest.Close()
		}
		for _, conn := range []net.Conn{server, service} {
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("after its %s: %v", ends, err)
			}
		}
	}
}
