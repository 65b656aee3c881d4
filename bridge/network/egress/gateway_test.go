package egress

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

// In public mode the name stays admitted, and only its address tells that the grant is gone.
func TestTakingALocalGrantAwayCutsItsOpenConnection(t *testing.T) {
	service, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer service.Close()
	granted := hosts(t, service.Addr().String())
	var rules atomic.Pointer[Rules]
	rules.Store(&Rules{Mode: network.Public, Hosts: granted})

	ours, theirs := net.Pipe()
	defer ours.Close()
	bridge := wire.BridgeEnd(ours)
	guest := wire.GuestEnd(theirs)
	go (&Gateway{Rules: func() Rules { return *rules.Load() }, Report: func(Event) {}}).Serve(bridge)
	stream, err := guest.OpenStream()
	if err != nil {
		t.Fatal(err)
	}
	var answer wire.Answer
	err = errors.Join(wire.Send(stream, wire.Question{Host: granted[0].Name, Port: granted[0].Port}), wire.Receive(stream, wire.FromBridge, &answer))
	if err != nil || !answer.OK {
		t.Fatalf("the granted port: %+v, %v", answer, err)
	}

	rules.Store(&Rules{Mode: network.Public})
	_ = stream.SetReadDeadline(time.Now().Add(30 * recheckEvery))
	if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the connection stayed open: %v", err)
	}
}
