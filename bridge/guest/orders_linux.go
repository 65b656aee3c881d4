package guest

import (
	"net"
	"net/netip"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/wire"
)

// takeOrders serves the streams that the bridge opens once the server runs.
func (n *network) takeOrders(opener *net.TCPListener) {
	for {
		stream, err := n.session.AcceptStream()
		if err != nil {
			return
		}
		go func() {
			defer stream.Close()
			var order wire.Order
			switch {
			case wire.Receive(stream, wire.FromBridge, &order) != nil:
			case order.Ports != nil:
				n.setPorts(*order.Ports)
				_ = wire.Send(stream, wire.Answer{OK: true})
			case order.Serves != 0:
				listening, _ := wire.Listening()
				_ = wire.Send(stream, wire.Answer{OK: listening[order.Serves] && !n.listensOn(order.Serves)})
			case order.Dial != 0:
				n.letIn(stream, order.Dial)
			case order.Pages && wire.Send(stream, wire.Answer{OK: true}) == nil:
				passPages(opener, stream)
			}
		}()
	}
}

// settle returns once the bridge has heard of all that the server has tried so far.
func (n *network) settle() {
	n.openers.await()
	n.tellClosed()
}

func (n *network) listensOn(port uint16) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listeners[port] != nil
}

// letIn carries a connection from the user's machine to the server.
func (n *network) letIn(stream *yamux.Stream, port uint16) {
	if n.listensOn(port) {
		return // it would be led straight out again
	}
	n.mu.Lock()
	n.dialled[port] = true
	n.mu.Unlock()
	for _, ip := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		if conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, port))); err == nil {
			_ = wire.Send(stream, wire.Answer{OK: true}) // if that fails, so does the splice
			wire.Splice(stream, stream, conn)
			return
		}
	}
}
