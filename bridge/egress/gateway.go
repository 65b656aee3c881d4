package egress

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/wire"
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
	Host    address.Host
	Refused error // by the rules
	Failed  error // by the network
}

// Gateway serves one sandbox.
type Gateway struct {
	Rules  func() Rules // asked at each decision, so that a changed policy holds at once
	Proxy  Proxy
	Report func(Event)
	// Divert, if set, is given each connection once it is open, and returns the one to join the sandbox to.
	Divert func(host address.Host, conn net.Conn, redial Dial) net.Conn
}

// Dial opens another connection to the same host, under the rules of that moment.
type Dial func(context.Context) (net.Conn, error)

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
	name, ok := address.Name(q.Host)
	if !ok {
		return
	}
	host, rules := address.Host{Name: name, Port: q.Port}, g.Rules()
	if err := rules.admit(host); err != nil {
		g.Report(Event{Host: host, Refused: err})
		return
	}
	if host.Port == 0 {
		_ = wire.Send(stream, wire.Answer{OK: true, Ports: rules.Ports(name)})
		return
	}
	conn, event := g.dial(ctx, rules, host)
	if g.Report(event); conn == nil {
		return
	}
	if g.Divert != nil {
		conn = g.Divert(host, conn, func(ctx context.Context) (net.Conn, error) { return g.redial(ctx, host) })
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	go g.watch(ctx, host, conn)
	if wire.Send(stream, wire.Answer{OK: true}) != nil {
		return
	}
	var from io.Reader = stream
	// A host behind a shared front, such as a CDN, must not be a way to its neighbours.
	if _, literal := host.Literal(); !literal && (rules.Mode == address.Allowlist || len(rules.Denied) > 0) {
		from = &opening{from: stream, check: func(seen *bytes.Buffer) error {
			err := checkOpening(io.TeeReader(stream, seen), host, rules.Mode == address.Allowlist)
			if err != nil {
				g.Report(Event{Host: host, Refused: err})
			}
			return err
		}}
	}
	wire.Splice(stream, from, conn)
}

func (g *Gateway) redial(ctx context.Context, host address.Host) (net.Conn, error) {
	rules := g.Rules()
	if err := rules.admit(host); err != nil {
		return nil, err
	}
	conn, event := g.dial(ctx, rules, host)
	g.Report(event)
	return conn, cmp.Or(event.Refused, event.Failed)
}

// watch closes conn when ctx ends or its host is no longer admitted.
func (g *Gateway) watch(ctx context.Context, host address.Host, conn net.Conn) {
	defer conn.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckEvery):
			if g.Rules().admit(host) != nil {
				return
			}
		}
	}
}
