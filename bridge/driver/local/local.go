// Package local starts a sandbox on this machine: it has a backend isolate a guest, tells the guest what to run, and
// serves its connections. All that happens inside is the guest's. It knows no engine.
package local

import (
	"context"
	"io"
	"net"
	"sync"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
)

// Spec is what a backend must isolate.
type Spec struct {
	ID        string // of the launch; its install sandboxes share it
	Name      string
	Platform  plan.Platform
	Mounts    []wire.Mount // parents first; the guest's own program is among them
	Volumes   []wire.Mount // see plan.Image
	Scratch   []string
	Checked   bool // the guest is to check the server's calls, for which it reads the server's memory
	Memory    int64
	CPUs      float64
	Processes int
}

// TmpSize returns the size of /tmp, which is memory too.
func (s Spec) TmpSize() int64 { return s.Memory / 4 }

// Isolated is a guest that a backend has isolated, and that waits to be told what to run.
type Isolated interface {
	Handle() driver.Handle
	// Start connects to the guest, and adds to p what the guest must do in this backend's stead. It returns
	// the limits that are not enforced.
	Start(ctx context.Context, p *wire.Process) (stream io.ReadWriteCloser, unenforced []string, err error)
	// Stdio returns pipes straight to the server, which save two hops or more on every message, or nil if its
	// stdio passes through the guest. The caller closes stdout.
	Stdio() (stdin io.WriteCloser, stdout io.ReadCloser)
	// Remove ends everything inside and cleans up. It may be called once.
	Remove() ExitDetails
}

// Reachable is an Isolated whose guest's sockets the bridge can take. See egress.Gateway.Take.
type Reachable interface{ Connection(fd int) *net.TCPConn }

// ExitDetails is what can be told of a sandbox from outside, once it has ended.
type ExitDetails struct {
	Hit   wire.Limit
	Words string // what the guest itself printed
	Down  error  // set if the engine has stopped
}

// Words keeps the first of what a guest prints, which is why it failed.
type Words struct {
	mu   sync.Mutex
	text []byte
}

func (w *Words) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, p[:min(len(p), 500-len(w.text))]...)
	return len(p), nil
}

func (w *Words) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}
