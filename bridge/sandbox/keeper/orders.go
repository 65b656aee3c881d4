package keeper

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/wire"
)

const (
	// orderLimit is how long a guest has to answer an order.
	orderLimit = 10 * time.Second
	// mostStreams stops a guest that never closes its end from making us remember streams without end.
	mostStreams = 4096
)

// informed is the server's stdin. A request that follows an `allow` must find the port open.
type informed struct {
	io.WriteCloser
	keeper *Keeper
}

func (w informed) Write(p []byte) (int, error) {
	w.keeper.apply()
	return w.WriteCloser.Write(p)
}

// apply tells the guest where to listen. If that fails it is tried again, and the gateway decides either way.
func (k *Keeper) apply() {
	k.applying.Lock()
	defer k.applying.Unlock()
	g := k.latest()
	if g == k.applied {
		return
	}
	ports := g.ports()
	if old := k.applied.ports(); slices.Equal(old.Outward, ports.Outward) && slices.Equal(old.Served, ports.Served) {
		k.applied = g
	} else if stream, err := k.order(wire.Order{Ports: &ports}); err == nil {
		k.applied = g
		_ = stream.Close()
	}
}

// order gives the guest an order on a stream of its own, and returns the stream once the guest has agreed.
func (k *Keeper) order(order wire.Order) (*yamux.Stream, error) {
	if k.session.NumStreams() > mostStreams {
		return nil, errors.New("the guest keeps too many streams open")
	}
	stream, err := k.session.OpenStream()
	if err != nil {
		return nil, err
	}
	var answer wire.Answer
	_ = stream.SetDeadline(time.Now().Add(orderLimit))
	if wire.Send(stream, order) != nil || wire.Receive(stream, wire.FromGuest, &answer) != nil || !answer.OK {
		_ = stream.Close()
		return nil, errors.New("the guest did not carry out an order")
	}
	return stream, stream.SetDeadline(time.Time{})
}
