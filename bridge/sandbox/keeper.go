package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/inbound"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
)

const (
	lookEvery = 500 * time.Millisecond
	// orderLimit is how long a guest has to answer an order.
	orderLimit = 10 * time.Second
	// mostStreams stops a guest that never closes its end from making us remember streams without end.
	mostStreams = 4096
)

// keeper stays with a server's sandbox while it runs. It applies changes of the policy, lets in what may come in,
// and notes what was refused. The sandboxes that install have none.
type keeper struct {
	*follower
	*witness
	sight   *policy.Sight
	session *yamux.Session
	pages   pages

	applying sync.Mutex
	applied  *grants
	open     map[uint16]*inbound.Port // only the loop in attend touches it
}

// keep gives a server's plan its keeper. Call it before the server's code is added to view.
func (s *site) keep(p *plan, view *policy.View) {
	k := &keeper{follower: s.follow(), witness: newWitness(s.Recipe, s.hooks.Event), sight: view.Sight(), open: map[uint16]*inbound.Port{}}
	p.keeper, p.rules = k, k.liveRules
}

// equip completes what the guest is told. It does nothing on nil, like attend and report.
func (k *keeper) equip(spec *wire.Spec) {
	if k == nil {
		return
	}
	k.applied = k.made(spec.Network)
	spec.Ports = k.applied.ports()
	// Every server finds the stand-ins, so that one that may not sign in is refused in words.
	for i, v := range spec.Process.Env {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			spec.Process.Env[i] = "PATH=" + wire.OpenerDir + ":" + path
		}
	}
	if k.applied.policy.SignIn {
		isBrowser := func(v string) bool { return strings.HasPrefix(v, "BROWSER=") }
		spec.Process.Env = append(slices.DeleteFunc(spec.Process.Env, isBrowser), "BROWSER="+wire.Opener)
	}
}

// attend begins once the server runs.
func (k *keeper) attend(process *Process, session *yamux.Session) {
	if k == nil {
		return
	}
	k.session, process.keeper, process.Stdin = session, k, informed{process.Stdin, k}
	go k.servePages()
	go func() {
		defer k.closePorts()
		ticker := time.NewTicker(lookEvery)
		defer ticker.Stop()
		for {
			g := k.look()
			k.apply()
			k.serve(g)
			k.reconsiderPage(g)
			select {
			case <-ticker.C:
			case <-k.session.CloseChan():
				return
			}
		}
	}()
}

// informed is the server's stdin. A request that follows an `allow` must find the port open.
type informed struct {
	io.WriteCloser
	keeper *keeper
}

func (w informed) Write(p []byte) (int, error) {
	w.keeper.apply()
	return w.WriteCloser.Write(p)
}

// apply tells the guest where to listen. If that fails it is tried again, and the gateway decides either way.
func (k *keeper) apply() {
	k.applying.Lock()
	defer k.applying.Unlock()
	g := k.latest()
	if g == k.applied {
		return
	}
	ports := g.ports()
	if old := k.applied; old != nil && slices.Equal(old.ports().Outward, ports.Outward) && slices.Equal(old.policy.Listen, ports.Served) {
		k.applied = g
	} else if stream, err := k.order(wire.Order{Ports: &ports}); err == nil {
		k.applied = g
		_ = stream.Close()
	}
}

func (k *keeper) order(order wire.Order) (*yamux.Stream, error) {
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

// serve opens the policy's ports on this machine, and closes any others. One that is taken is tried again.
func (k *keeper) serve(g *grants) {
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
			k.tellOnce(fmt.Sprintf("cannot listen on localhost:%d yet: %v", number, err))
			continue
		}
		k.open[number] = port
		k.tellOnce(fmt.Sprintf("listening on localhost:%d", number))
	}
}

// letIn joins a connection, of which read has been read, to a port of the server.
func (k *keeper) letIn(port uint16, conn *net.TCPConn, read []byte) {
	stream, err := k.order(wire.Order{Dial: insidePort(k.entry.Shape, port)})
	if err != nil {
		k.tellOnce(fmt.Sprintf("a connection to localhost:%d found the server not listening", port))
		return
	}
	_, _ = stream.Write(read) // if that fails, so does the splice
	wire.Splice(stream, stream, conn)
}

func (k *keeper) closePorts() {
	for _, port := range k.open {
		port.Close()
	}
	k.pages.close()
}

// Revoked says why the sandbox must end now, if its policy has lost files that it can see. It costs one system call.
func (p *Process) Revoked() error {
	if p.keeper != nil && errors.Is(p.keeper.look().outdated, errFilesTaken) {
		return errFilesTaken
	}
	return nil
}

// Outdated says why the sandbox should be replaced in a quiet moment, as of the last call of Revoked.
func (p *Process) Outdated() error {
	if p.keeper == nil {
		return nil
	}
	return p.keeper.latest().outdated
}
