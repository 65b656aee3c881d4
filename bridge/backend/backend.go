// Package backend is what the local backends have in common. A backend builds the walls and connects the guest's
// stdio; all that happens inside is the guest's. E2B runs no guest, and shares only Handle. It imports only bridge/wire.
package backend

import (
	"context"
	"io"
	"sync"

	"mcp-sandbox/bridge/wire"
)

// Backend makes sandboxes of one kind.
type Backend interface {
	// Platform makes sure that sandboxes can be made, pulling the image if need be, and says what they will be like.
	Platform(ctx context.Context, image string, progress io.Writer) (Platform, error)
	// Create makes a sandbox whose guest waits to be told what to run.
	Create(ctx context.Context, spec Spec) (Sandbox, error)
}

// Platform is the inside of a backend's sandboxes.
type Platform struct {
	Arch     string // as GOARCH
	Image    string // the image's id
	Digest   string // what pulls that image again, if it came from a registry
	Env      []string
	Rootless bool // the engine has no more rights than the user
	// UID and GID are the server's, such that the files that it writes belong to the user.
	UID, GID int
}

// Spec describes a sandbox.
type Spec struct {
	ID       string // of the launch; its install sandboxes share it
	Name     string
	Platform Platform
	Runtime  string
	Mounts   []wire.Mount // parents first; the guest's own program is among them
	Volumes  []wire.Mount // the engine's own: Source is a name, or "" for a copy of the image's folder that is thrown away
	Scratch  []string     // folders in memory, beside /tmp
	Network  bool
	// Workspace is a private folder of the host. What is put there under the name ID.* goes when the launch is swept.
	Workspace string

	Memory    int64
	CPUs      float64
	Processes int
}

// TmpSize returns the size of /tmp, which is memory too.
func (s Spec) TmpSize() int64 { return s.Memory / 4 }

// Sandbox is one guest and its walls.
type Sandbox interface {
	Handle() Handle
	// Start connects to the guest, and adds to p what the guest must do in this backend's stead. It returns
	// the limits that are not enforced.
	Start(ctx context.Context, p *wire.Process) (stream io.ReadWriteCloser, unenforced []string, err error)
	// Stdio returns pipes straight to the server, which save two hops or more on every message, or nil if its
	// stdio passes through the guest. The caller closes stdout.
	Stdio() (stdin io.WriteCloser, stdout io.ReadCloser)
	// Remove ends everything inside and cleans up. It may be called once.
	Remove() Remains
}

// Remains is what can be told of a sandbox from outside, once it has ended.
type Remains struct {
	Hit   wire.Limit
	Words string // what the guest itself printed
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
