// Package bare finds the user's processes that are a configured server running outside a sandbox, and ends them. It
// recognises a server by its command line, so it misses one that hides. Command lines hold secrets, and none leaves it.
package bare

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/clients"
)

// Server is an entry to look for.
type Server struct {
	Name, Client, Project string
	Exempt                bool
	// Launches are the ways in which its client may start it without a sandbox.
	Launches []clients.Process
}

// Process is a server that is running outside a sandbox: the first of its processes, from which the others descend.
type Process struct {
	Name string `json:"name"`
	// Client is the id of the client to restart: the one that started it if that can be told, and else its entry's.
	Client string `json:"client"`
	PID    int    `json:"pid"`
	Exempt bool   `json:"-"`
	// Server is its place among the servers that Find was given.
	Server int `json:"-"`

	started time.Time
}

func (p Process) String() string { return fmt.Sprintf("%s (process %d)", p.Name, p.PID) }

// process is what the system says of one.
type process struct {
	pid     int
	started time.Time // the same at each reading, so it tells the process from a later one with its pid
	argv    []string
	// These take longer to read, so they are asked of few. On Windows, each parent costs a list of all processes.
	parent  func() int
	details func() details
}

type details struct {
	own       bool   // it is this user's
	nested    bool   // it has a PID namespace of its own, as in a container
	dir, home string // "" if unknown
	terminal  bool   // is its stdin or its stdout
}

// table is the processes of all users, by pid.
type table map[int]*process

// parentOf returns nil at the top, and where the parent's pid has been given to a later process.
func (t table) parentOf(p *process) *process {
	if parent := t[p.parent()]; parent != nil && parent != p && !parent.started.After(p.started) {
		return parent
	}
	return nil
}

// ancestors returns those of p, nearest first.
func (t table) ancestors(p *process) (all []*process) {
	for p = t.parentOf(p); p != nil && !slices.Contains(all, p); p = t.parentOf(p) {
		all = append(all, p)
	}
	return all
}

// Find returns the processes of these servers, for the user whose home is home.
func Find(home string, servers []Server) ([]Process, error) {
	if len(servers) == 0 {
		return nil, nil
	}
	t, err := list()
	if err != nil {
		return nil, fmt.Errorf("the running processes cannot be listed: %w", err)
	}
	return t.find(home, servers), nil
}

func (t table) find(home string, servers []Server) (found []Process) {
	var shapes []shape
	for i, s := range servers {
		shapes = append(shapes, shapesOf(i, s, home)...)
	}
	matches := map[*process][]shape{}
	for _, p := range t {
		for _, s := range shapes {
			if s.fits(p) && p.details().own && p.pid != os.Getpid() {
				matches[p] = append(matches[p], s)
			}
		}
	}
	for p, fitting := range matches {
		ancestors := t.ancestors(p)
		if slices.ContainsFunc(ancestors, isGuest) || byHand(p, t.parentOf(p)) {
			continue
		}
		// npx and its like stay as the server's parent, and stand for it.
		if slices.ContainsFunc(ancestors, func(above *process) bool { return shareServer(matches[above], fitting) }) {
			continue
		}
		client, direct := clientOf(ancestors)
		fitting = slices.DeleteFunc(slices.Clone(fitting), func(s shape) bool {
			return s.foreign(p, home) || (p.details().nested || s.vague(p)) && (!direct || client != servers[s.server].Client)
		})
		if len(fitting) == 0 {
			continue
		}
		// Of entries with the same command, it is its own client's. Failing that, an exempt one is sure to run bare.
		s := slices.MinFunc(fitting, func(a, b shape) int { return rank(servers[a.server], client) - rank(servers[b.server], client) })
		server := servers[s.server]
		found = append(found, Process{
			Name: server.Name, Client: cmp.Or(client, server.Client), PID: p.pid, Exempt: server.Exempt, Server: s.server,
			started: p.started,
		})
	}
	slices.SortFunc(found, func(a, b Process) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Client, b.Client), a.PID-b.PID)
	})
	return found
}

func rank(s Server, client string) (n int) {
	if s.Client != client {
		n += 2
	}
	if !s.Exempt {
		n++
	}
	return n
}

func shareServer(a, b []shape) bool {
	return slices.ContainsFunc(a, func(x shape) bool {
		return slices.ContainsFunc(b, func(y shape) bool { return x.server == y.server })
	})
}

// isGuest knows a sandbox's first process. A server in a sandbox may have the user's id and the entry's very command
// line, but cannot leave its guest's descendants.
func isGuest(p *process) bool { return len(p.argv) == 3 && p.argv[1] == wire.Arg }
