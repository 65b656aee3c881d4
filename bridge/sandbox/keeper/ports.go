package keeper

import (
	"fmt"
	"net"
	"slices"

	"mcp-sandbox/bridge/inbound"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/wire"
)

// serve opens the policy's ports on this machine, and closes any others. One that is taken is tried again.
func (k *Keeper) serve(g *grants) {
	for number, port := range k.open {
		if !slices.Contains(g.policy.Listen, number) {
			port.Close()
			delete(k.open, number)
		}
	}
	for _, number := range g.policy.Listen {
		if k.open[number] != nil {
			continue
		}
		port, err := inbound.Open(number, func(conn *net.TCPConn) { k.letIn(number, conn, nil) })
		if err != nil {
			k.TellOnce(fmt.Sprintf("cannot listen on localhost:%d yet: %v", number, err))
			continue
		}
		k.open[number] = port
		k.TellOnce(fmt.Sprintf("listening on localhost:%d", number))
	}
}

// letIn joins a connection, of which read has been read, to a port of the server.
func (k *Keeper) letIn(port uint16, conn *net.TCPConn, read []byte) {
	stream, err := k.order(wire.Order{Dial: insidePort(k.Entry.Shape, port)})
	if err != nil {
		k.TellOnce(fmt.Sprintf("a connection to localhost:%d found the server not listening", port))
		return
	}
	_, _ = stream.Write(read) // if that fails, so does the splice
	wire.Splice(stream, stream, conn)
}

func (k *Keeper) closePorts() {
	for _, port := range k.open {
		port.Close()
	}
}

// insidePort returns the server's port that a published one leads to.
func insidePort(shape launch.Shape, port uint16) uint16 {
	if shape.Docker != nil {
		for _, published := range shape.Docker.Ports {
			if published.Outside == port {
				return published.Inside
			}
		}
	}
	return port
}
