package monitor

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network/inbound"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/lazy"
)

// serve opens the policy's ports on this machine, and closes any others. It returns those that are taken, which the next call
// tries again.
func (m *Monitor) serve(g *grants) (taken []uint16) {
	m.opening.Lock()
	defer m.opening.Unlock()
	if m.open == nil {
		return nil
	}
	for number, port := range m.open {
		if !slices.Contains(g.policy.Listen, number) {
			port.Close()
			delete(m.open, number)
		}
	}
	for _, number := range g.policy.Listen {
		if m.open[number] != nil {
			continue
		}
		port, err := inbound.Open(number, func(conn *net.TCPConn) { m.letIn(number, conn, nil) })
		if err != nil {
			m.TellOnce(fmt.Sprintf("cannot listen on localhost:%d yet: %v", number, err))
			taken = append(taken, number)
			continue
		}
		m.open[number] = port
		m.TellOnce(fmt.Sprintf("listening on localhost:%d", number))
	}
	return taken
}

// takenPorts returns those of the policy's ports that cannot be opened.
func (m *Monitor) takenPorts() []uint16 { return m.serve(m.latest()) }

// holds reports whether one of the policy's ports leads to the server, and not to another program.
func (m *Monitor) holds(number uint16) bool {
	m.serve(m.latest())
	m.opening.Lock()
	defer m.opening.Unlock()
	return m.open[number] != nil
}

// letIn joins a connection, of which read has been read, to a port of the server.
func (m *Monitor) letIn(port uint16, conn *net.TCPConn, read []byte) {
	if m.sandbox.Join(insidePort(m.Invocation.Command, port), conn, read) != nil {
		m.TellOnce(fmt.Sprintf("a connection to localhost:%d found the server not listening", port))
	}
}

func (m *Monitor) closePorts() {
	m.opening.Lock()
	defer m.opening.Unlock()
	for _, port := range m.open {
		port.Close()
	}
	m.open = nil
}

// insidePort returns the server's port that a published one leads to.
func insidePort(command launch.Command, port uint16) uint16 {
	if command.Docker != nil {
		for _, published := range command.Docker.Ports {
			if published.Outside == port {
				return published.Inside
			}
		}
	}
	return port
}

// loggedPorts are the ports that the server's stderr has named. Programs of this machine may be meant to connect there.
type loggedPorts struct {
	checking sync.Mutex // so that an answer waits for a check that is under way
	recorded []uint16

	mu        sync.Mutex
	unchecked []uint16
}

// From firstPicked up the kernel picks ports, so a grant would miss the next one.
const (
	firstPicked = 32768
	mostLogged  = 16
)

var portInLog = lazy.Regexp(`(?i)(?:(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):|\bport\W{1,3})(\d{4,5})\b`)

func (m *Monitor) hearPorts(stderr string) {
	if m.Policy.Known.Checked != "" {
		return
	}
	l := &m.logged
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, found := range portInLog().FindAllStringSubmatch(stderr, mostLogged) {
		number, err := strconv.ParseUint(found[1], 10, 16)
		if port := uint16(number); err == nil && port < firstPicked && len(l.unchecked) < mostLogged && !slices.Contains(l.unchecked, port) {
			l.unchecked = append(l.unchecked, port)
		}
	}
}

// noteListeners records each logged port that the server listens on in vain. Nothing shows that a browser's extension
// has tried it, and the server just answers that it has no news.
func (m *Monitor) noteListeners() {
	l := &m.logged
	l.checking.Lock()
	defer l.checking.Unlock()
	l.mu.Lock()
	ports := l.unchecked
	l.unchecked = nil
	l.mu.Unlock()
	for _, port := range ports {
		// A sign-in's callback and a server's own pages have their ports opened for them.
		p := m.latest().policy
		if p.SignIn || p.OwnPages || slices.Contains(slices.Concat(p.Listen, p.DeniedListen, l.recorded), port) || !m.sandbox.Serves(port) {
			continue
		}
		l.recorded = append(l.recorded, port)
		m.refuse(history.Refusal{
			Kind: history.Listen, What: fmt.Sprint("connections to its port ", port), Grant: fmt.Sprint(port), Risky: true,
			Why: "the server listens there, but no program of this machine can reach it",
		})
	}
}
