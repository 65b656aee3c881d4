package egress

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
)

const (
	mostConnections = 512
	questionTimeout = 30 * time.Second
	dialTimeout     = 30 * time.Second
	// recheckEvery is how soon an open connection is cut once its host is taken away.
	recheckEvery = time.Second
)

// Event is the outcome of one attempt. Host has no port if only its name was looked up.
type Event struct {
	Host    network.Host
	Refused error // by the rules
	Failed  error // by the network
}

// Gateway serves one sandbox.
type Gateway struct {
	Rules  func() Rules // asked at each decision, so that a changed policy holds at once
	Proxy  Proxy
	Report func(Event) // may be nil
	Hold   Hold        // may be nil
	// Reserved, if set, says which ports of this machine no rule opens.
	Reserved func(port uint16) bool
	// Divert, if set, is given each connection once it is open, and returns the one to join the sandbox to.
	Divert func(host network.Host, conn net.Conn, redial Dial) net.Conn
	// Take, if set, returns a copy of one of the guest's sockets, or nil. Its bytes then need not pass through the guest.
	// Sockets go only this way: one of this machine's could be connected anew, to any address.
	Take func(fd int) *net.TCPConn

	refusals refusals
	services services
}

// Dial opens another connection to the same host, under the rules of that moment.
type Dial = func(context.Context) (net.Conn, error)

// Serve answers the guest's questions until the session ends.
func (g *Gateway) Serve(session *yamux.Session) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	slots := make(chan struct{}, mostConnections)
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		// yamux keeps a stream until both ends close it, so a guest that never does must not go on for ever.
		if session.NumStreams() > 4*mostConnections {
			_ = session.Close()
			return
		}
		select {
		case slots <- struct{}{}:
			go func() {
				g.answer(ctx, stream)
				_ = stream.Close()
				<-slots
			}()
		default:
			_ = stream.Close()
		}
	}
}

func (g *Gateway) answer(ctx context.Context, stream *yamux.Stream) {
	var q wire.Question
	_ = stream.SetReadDeadline(time.Now().Add(questionTimeout))
	if wire.Receive(stream, wire.FromGuest, &q) != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	name, ok := network.Name(q.Host)
	if !ok {
		return
	}
	switch host := (network.Host{Name: name, Port: q.Port}); {
	case len(q.Closed) > 0:
		g.reportClosed(name, q.Closed)
	case q.Type != "":
		_ = wire.Send(stream, g.answerRecords(ctx, name, q.Type))
	case host.Port == 0:
		g.hold(ctx, host)
		g.answerLookup(stream, host)
	default:
		g.hold(ctx, host)
		g.carry(ctx, stream, q.Socket, host)
	}
}

func (g *Gateway) answerLookup(stream *yamux.Stream, host network.Host) {
	rules := g.Rules()
	if err := rules.admit(host); err != nil {
		host.Port = g.services.portOf(host.Name) // a grant without it would not do
		g.report(Event{Host: host, Refused: err})
		return
	}
	_ = wire.Send(stream, wire.Answer{OK: true, Ports: rules.Ports(host.Name)})
}

// carry joins stream, or the guest's socket, to host, for as long as the rules allow that.
func (g *Gateway) carry(ctx context.Context, stream *yamux.Stream, socket int, host network.Host) {
	rules := g.Rules()
	conn, allowed, err := g.open(ctx, rules, host)
	if err != nil {
		return
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	if g.Divert != nil {
		conn = g.Divert(host, conn, func(dialing context.Context) (net.Conn, error) {
			again, allowed, err := g.open(dialing, g.Rules(), host)
			if err == nil {
				go g.watch(ctx, allowed, again) // the name may lead elsewhere by now
			}
			return again, err
		})
	}
	go g.watch(ctx, allowed, conn)
	server, taken := g.take(ctx, stream, socket)
	if wire.Send(stream, wire.Answer{OK: true, Taken: taken}) != nil {
		return
	}
	var from io.Reader = server
	// A host behind a shared front, such as a CDN, must not be a way to its neighbours.
	if _, literal := host.Literal(); !literal && (rules.Mode == network.Allowlist || len(rules.Denied) > 0) {
		from = &firstBytes{from: from, check: func(first io.Reader) error {
			err := checkFirstBytes(first, host, rules.Mode == network.Allowlist)
			if err != nil {
				g.report(Event{Host: host, Refused: err})
			}
			return err
		}}
	}
	if len(rules.forbidden) > 0 {
		from = &firstBytes{from: from, check: func(first io.Reader) error {
			named := network.Host{Name: nameIn(first, host.Port), Port: host.Port}
			if !named.DeniedBy(rules.forbidden) {
				return nil
			}
			g.report(Event{Host: named, Refused: rules.whyNot})
			return rules.whyNot
		}}
	}
	wire.Splice(server, from, conn)
}

// take returns the guest's socket, which is closed when ctx ends, or else stream.
func (g *Gateway) take(ctx context.Context, stream *yamux.Stream, socket int) (server wire.Stream, taken bool) {
	if g.Take == nil {
		return stream, false
	}
	conn := g.Take(socket)
	if conn == nil {
		return stream, false
	}
	// The guest can make the socket blocking, and Close alone would then wait for a read without end.
	context.AfterFunc(ctx, func() { _, _, _ = conn.CloseRead(), conn.CloseWrite(), conn.Close() })
	return takenSocket{conn, stream.Session()}, true
}

type takenSocket struct {
	*net.TCPConn
	session *yamux.Session
}

func (s takenSocket) Close() error            { return s.CloseWrite() }
func (s takenSocket) Session() *yamux.Session { return s.session }

// watch closes conn when ctx ends or its permit no longer holds.
func (g *Gateway) watch(ctx context.Context, allowed permit, conn net.Conn) {
	defer conn.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
			if !allowed.holds(g.Rules()) {
				return
			}
		}
	}
}
