package local

import (
	"errors"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/wire"
)

const (
	// orderLimit is how long a guest has to answer an order, or to settle.
	orderLimit = 10 * time.Second
	// mostStreams stops a guest that never closes its end from making us remember streams without end.
	mostStreams = 4096
)

// Listen implements driver.Inbound, as do the next five.
func (s *sandbox) Listen(ports wire.Ports) error { return s.tell(wire.Order{Ports: &ports}) }

func (s *sandbox) Serves(port uint16) bool { return s.tell(wire.Order{Serves: port}) == nil }

func (s *sandbox) Settle() {
	s.settling.Lock()
	defer s.settling.Unlock()
	s.settles++
	_ = s.send(wire.Command{Settle: s.settles}) // a guest that is gone has sent all that it had
	limit := time.NewTimer(orderLimit)
	defer limit.Stop()
	for {
		select {
		case settled, more := <-s.settled:
			if !more {
				return
			} else if settled.Number == s.settles {
				s.counting.Lock()
				s.guestHits = settled.Hits
				s.counting.Unlock()
				return
			}
		case <-limit.C:
			return
		}
	}
}

func (s *sandbox) Join(port uint16, conn net.Conn, read []byte) error {
	stream, err := s.order(wire.Order{Dial: port})
	if err == nil {
		_, _ = stream.Write(read) // if that fails, so does the splice
		wire.Splice(stream, stream, conn)
	}
	return err
}

func (s *sandbox) ServePages(open func(url string) bool) {
	stream, err := s.order(wire.Order{Pages: true})
	if err != nil {
		return
	}
	defer stream.Close()
	for {
		var request wire.Page
		if wire.Receive(stream, wire.LongestPage, &request) != nil || len(request.URL) > wire.LongestURL {
			return
		}
		if wire.Send(stream, wire.Answer{OK: open(request.URL)}) != nil {
			return
		}
	}
}

func (s *sandbox) Ended() <-chan struct{} { return s.session.CloseChan() }

// tell gives an order that needs no stream afterwards.
func (s *sandbox) tell(order wire.Order) error {
	stream, err := s.order(order)
	if err == nil {
		_ = stream.Close()
	}
	return err
}

// order gives the guest an order on a stream of its own, and returns the stream once the guest has agreed.
func (s *sandbox) order(order wire.Order) (*yamux.Stream, error) {
	if s.session.NumStreams() > mostStreams {
		return nil, errors.New("the guest keeps too many streams open")
	}
	stream, err := s.session.OpenStream()
	if err != nil {
		return nil, err
	}
	_ = stream.SetDeadline(time.Now().Add(orderLimit))
	var answer wire.Answer
	if wire.Send(stream, order) != nil || wire.Receive(stream, wire.FromGuest, &answer) != nil || !answer.OK {
		_ = stream.Close()
		return nil, errors.New("the guest did not carry out an order")
	}
	return stream, stream.SetDeadline(time.Time{})
}
