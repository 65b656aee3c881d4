// Package driver says what the code of a backend must do. Each backend is a package below this one, and driver/all
// finds it by name. A driver carries out a plan, and never reads a policy.
package driver

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/network/reserved"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/certs"
)

// Driver makes the sandboxes of one backend, for one start or one command.
type Driver interface {
	// Check finds out whether it works here, and pulls any image. It may take longer than a start can afford.
	Check(ctx context.Context, r Request, progress io.Writer) error
	// Open gets ready to start sandboxes, and describes their inside.
	Open(ctx context.Context, r Request, h Hooks) (plan.Platform, error)
	// Start returns once the plan's process runs, and ctx covers only that. A backend without shares first carries
	// out the plan's install, copies and setup itself.
	Start(ctx context.Context, p *plan.Plan, h Hooks) (Sandbox, error)

	// Kill ends a sandbox from any process, without Open. It returns nil only once the sandbox is gone.
	Kill(ctx context.Context, h Handle) error
	// Sweep removes what is left of every launch whose ID keep does not accept. It needs no Open either.
	Sweep(ctx context.Context, keep func(id string) bool) error
}

// UncheckedError is Start's answer to a plan whose mounts have rules, where the server's calls cannot be checked against
// them. Nothing of the server has run.
type UncheckedError struct{ Why string }

func (e *UncheckedError) Error() string { return "the server's calls cannot be checked: " + e.Why }

// DownError says that a backend's engine does not answer, which is no fault of the server's.
type DownError struct {
	Err  error
	Back func(context.Context) bool // reports whether it answers again
}

func (e *DownError) Error() string { return e.Err.Error() }
func (e *DownError) Unwrap() error { return e.Err }

// ErrNotPulled is Open's answer to Hooks.NoPull.
var ErrNotPulled = errors.New("is not on this machine")

// Request says what a backend with images is to run in.
type Request struct {
	Image, Runtime string
	Docker         *launch.Docker // set if the entry names an image of its own, which is then taken
}

// Hooks connect a start to whoever supervises it.
type Hooks struct {
	ID       string              // of the launch, whose install sandboxes share it
	Created  func(Handle) error  // once for each sandbox, before anything runs in it; an error ends the start
	Rules    func() egress.Rules // where it may connect now
	Report   func(egress.Event)  // what it reached and was refused; may be nil
	Hold     egress.Hold         // may be nil
	Refused  func(wire.Refusal)  // the calls that a rule on a path stopped; may be nil
	Event    func(string)        // lines for the log
	Hide     func([]string)      // keeps secrets that the driver has made out of the log; may be nil
	Stderr   io.Writer           // the server's
	Progress io.Writer           // pulls and installs
	NoPull   bool                // Open fails with ErrNotPulled rather than pull an image
	// Candidate, if set, has the newest version started in place of the locked one, and is told about it.
	Candidate *store.Candidate
}

// Sandbox is a running server. Read and Write are its stdout and stdin, and Close closes stdin.
type Sandbox interface {
	io.ReadWriteCloser
	// Deadline is when it ends, whatever becomes of the bridge.
	Deadline() time.Time
	// SetDeadline moves the deadline, and returns it. It is before t if the sandbox cannot last that long.
	SetDeadline(t time.Time) (time.Time, error)
	// Terminate sends the server SIGTERM.
	Terminate()
	// Kill ends the sandbox, without waiting for it.
	Kill()
	// Wait returns once the sandbox has ended and is removed. The last of its output can still be read.
	Wait() Exit
}

// Inbound is a Sandbox that this machine can reach into. It counts only on a backend with egress.
type Inbound interface {
	// Listen replaces the plan's Ports.
	Listen(ports wire.Ports) error
	// Join carries a connection, of which read has been read, to a port of the server, until it ends.
	Join(port uint16, conn net.Conn, read []byte) error
	// ServePages gives open each URL that the server wants in the user's browser, until the sandbox ends.
	ServePages(open func(url string) (opened bool))
	// Serves reports whether the server listens on port.
	Serves(port uint16) bool
	// Settle returns once the connections, pages and paths that the server has tried so far are reported.
	Settle()
	// LimitSince follows Settle, and names a limit that the server has run into since the last call, or is nil. complaint
	// is what it has said of a failure, if anything.
	LimitSince(complaint string) error
	// Ended is closed when the sandbox can no longer be reached.
	Ended() <-chan struct{}
}

// Images is a Driver that runs an entry's own image.
type Images interface {
	// ImageID returns the id that Open would now find for ref. It needs no Open, and pulls and runs nothing.
	ImageID(ctx context.Context, ref string) (string, error)
}

// Account is a Driver whose service needs the user's key.
type Account interface {
	// Login stores a key that the service accepts. An empty key stands for the one in the user's variables.
	Login(ctx context.Context, key string, inFile bool) (place string, err error)
	// CheckKey asks the service about the key that entries would use. Without one, it contacts nothing.
	CheckKey(ctx context.Context) (place string, found bool, err error)
	// Logout removes the stored key, and reports whether there was one.
	Logout(ctx context.Context) (bool, error)
}

// Tiered is a Driver whose isolation depends on this machine.
type Tiered interface {
	// Tier is that of the Handle that its next sandbox would have. It starts nothing.
	Tier() string
}

// Handle names a sandbox to another process, which can then kill it.
type Handle struct {
	Backend   string `json:"backend"`
	Tier      string `json:"tier,omitempty"` // if there is more to say than Backend
	Engine    string `json:"engine,omitempty"`
	Container string `json:"container,omitempty"`
	VM        string `json:"vm,omitempty"` // on E2B
	PID       int    `json:"pid,omitempty"`
	Born      string `json:"born,omitempty"` // tells the process from a later one with its PID
	Cgroup    string `json:"cgroup,omitempty"`
}

// Gateway returns a way out that follows rules, through the user's proxy, and never to a reserved port.
func Gateway(m *machine.Machine, rules func() egress.Rules) *egress.Gateway {
	n := m.Network()
	trusted := sync.OnceValue(func() *x509.CertPool {
		extra, _ := n.Authorities() // without them the proxy's certificate is refused, which is reported
		return certs.With(extra)
	})
	return &egress.Gateway{
		Rules: rules, Proxy: egress.Proxy{URL: n.Proxy, Except: n.NoProxy, Roots: trusted},
		Reserved: func(port uint16) bool { return reserved.Has(m.Dir, port) },
	}
}
