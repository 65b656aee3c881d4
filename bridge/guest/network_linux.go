package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/resets"
	"mcp-sandbox/bridge/guest/wire"
)

// network stands in for the internet on the sandbox's loopback. It gives each name an address of its own, and
// hands each connection to the bridge under the name that its address stands for. It decides nothing.
type network struct {
	session *yamux.Session
	resets  *resets.Watcher
	telling sync.Mutex // of closed ports
	openers openers

	mu        sync.Mutex
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	block     netip.Prefix // of the stand-ins
	last      netip.Addr
	listeners map[uint16]*net.TCPListener
	served    []uint16
	dialled   map[uint16]bool // by the guest, on the way in
}

const (
	// Names get addresses that look public, since many servers refuse a URL that leads to any other. No packet for one leaves
	// the sandbox. The block is a government's, with no service on the internet that a server would dial by its address.
	standIns = "11.77.0.0/16"
	// These do where only loopback's own addresses are local, as under gVisor.
	loopbackStandIns = "127.77.0.0/16"
	// acceptPause follows a failed accept, which means that descriptors have run out.
	acceptPause = 50 * time.Millisecond
	// tellPause lets the ports of a scan be told together.
	tellPause = 50 * time.Millisecond
)

func serveNetwork(session *yamux.Session, spec wire.Spec, raiseLoopback bool) (*network, error) {
	if raiseLoopback {
		if err := loopbackUp(); err != nil {
			return nil, fmt.Errorf("raising the loopback device: %w", err)
		}
	}
	// A server with no network has the route too, or what it tries would not be seen.
	_ = routeAllToLoopback() // gVisor cannot; there only names and localhost are reached
	block := netip.MustParsePrefix(standIns)
	if !isLocal(block.Addr().Next()) {
		block = netip.MustParsePrefix(loopbackStandIns)
	}
	n := &network{
		session:   session,
		resets:    resets.Watch(),
		dialled:   map[uint16]bool{},
		addresses: map[string]netip.Addr{},
		names:     map[netip.Addr]string{},
		block:     block,
		last:      block.Addr(),
		listeners: map[uint16]*net.TCPListener{},
	}
	n.openers.load, _ = os.Open("/proc/loadavg") // without it, every answer has /proc listed
	dns, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: dnsPort})
	if err != nil {
		return nil, err
	}
	go serveDNS(dns, n.lookup)
	n.setPorts(spec.Ports)
	opener, err := installOpener()
	if err != nil {
		return nil, fmt.Errorf("installing the browser's stand-in: %w", err)
	}
	go n.takeOrders(opener)
	go func() {
		for range n.resets.Seen {
			n.tellClosed()
			time.Sleep(tellPause)
		}
	}()
	return n, nil
}

// tellClosed tells the bridge where the server has found no listener, but for the ports that are the server's own.
func (n *network) tellClosed() {
	n.telling.Lock()
	defer n.telling.Unlock()
	closed := n.resets.Take()
	if len(closed) == 0 {
		return
	}
	listening, _ := wire.Listening()
	ports := map[string][]uint16{}
	n.mu.Lock()
	for _, address := range closed {
		host, port := n.hostAt(address.Addr()), address.Port()
		// It may have tried the other address of localhost first, or have waited for a child to listen.
		own := listening[port] && n.listeners[port] == nil || n.dialled[port] || slices.Contains(n.served, port)
		if _, named := n.names[address.Addr()]; named || !own || !address.Addr().IsLoopback() {
			ports[host] = append(ports[host], port)
		}
	}
	n.mu.Unlock()
	for host, all := range ports {
		slices.Sort(all)
		for some := range slices.Chunk(all, wire.MostClosed) {
			n.ask(wire.Question{Host: host, Closed: some})
		}
	}
}

// hostAt is called with the network locked.
func (n *network) hostAt(ip netip.Addr) string { return cmp.Or(n.names[ip], ip.String()) }

func (n *network) ask(q wire.Question) (*yamux.Stream, wire.Answer) {
	var answer wire.Answer
	stream, err := n.session.OpenStream()
	if err != nil {
		return nil, answer
	}
	if wire.Send(stream, q) != nil || wire.Receive(stream, wire.FromBridge, &answer) != nil || !answer.OK || q.Port == 0 {
		_ = stream.Close()
	}
	return stream, answer
}

func (n *network) lookup(name string, kind wire.RecordType) (netip.Addr, wire.Answer) {
	_, answer := n.ask(wire.Question{Host: name, Type: kind})
	if n.listen(answer.Ports); !answer.OK || kind != "" {
		return netip.Addr{}, answer
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, known := n.addresses[name]; !known && n.block.Contains(n.last.Next()) {
		n.last = n.last.Next()
		n.addresses[name], n.names[n.last] = n.last, name
	}
	ip, ok := n.addresses[name]
	return ip, wire.Answer{OK: ok}
}

// setPorts listens on the outward ports and no others. The connections of a port that is closed are the bridge's to cut.
func (n *network) setPorts(ports wire.Ports) {
	ports.Outward = append(ports.Outward, dnsPort)
	n.mu.Lock()
	n.served = ports.Served
	for port, l := range n.listeners {
		if !slices.Contains(ports.Outward, port) || slices.Contains(n.served, port) {
			_ = l.Close()
			delete(n.listeners, port)
		}
	}
	n.mu.Unlock()
	n.listen(ports.Outward)
}

// listen opens each port on every address. A port that the server has taken for itself stays the server's.
func (n *network) listen(ports []uint16) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, port := range ports {
		if n.listeners[port] != nil || slices.Contains(n.served, port) {
			continue
		}
		config := net.ListenConfig{KeepAlive: -1}
		config.SetMultipathTCP(false)
		if l, err := config.Listen(context.Background(), "tcp", fmt.Sprintf(":%d", port)); err == nil {
			n.listeners[port] = l.(*net.TCPListener)
			go n.accept(n.listeners[port])
		}
	}
}

func (n *network) accept(l *net.TCPListener) {
	for {
		conn, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		go n.carry(conn)
	}
}

func (n *network) carry(conn *net.TCPConn) {
	target := conn.LocalAddr().(*net.TCPAddr).AddrPort()
	ip := target.Addr().Unmap()
	if ip == netip.AddrFrom4([4]byte{127, 0, 0, 1}) && target.Port() == dnsPort {
		serveDNSStream(conn, n.lookup)
		return
	}
	n.mu.Lock()
	host := n.hostAt(ip)
	n.mu.Unlock()
	question := wire.Question{Host: host, Port: target.Port()}
	if socket, err := conn.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) { question.Socket = int(fd) })
	}
	switch stream, answer := n.ask(question); {
	case !answer.OK:
		_, _ = conn.SetLinger(0), conn.Close()
	case answer.Taken:
		_, _ = stream.Close(), conn.Close()
	default:
		wire.Splice(stream, stream, conn)
	}
}
