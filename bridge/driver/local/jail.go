package local

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
)

// Jail is an isolated guest that runs a backend's own program, such as the monitor of a virtual machine, where others run
// a server. It has no network.
type Jail struct {
	Isolated
	machine *machine.Machine
	spec    Spec
	remove  func() ExitDetails
}

// NewJail takes a guest that was isolated by spec.
func NewJail(m *machine.Machine, isolated Isolated, spec Spec) *Jail {
	return &Jail{isolated, m, spec, sync.OnceValue(isolated.Remove)}
}

// Remove may be called again.
func (j *Jail) Remove() ExitDetails { return j.remove() }

// Run starts the program, which may write where the jail's mounts and p's rules let it.
func (j *Jail) Run(ctx context.Context, p wire.Process, ttl time.Duration, stderr io.Writer) (driver.Sandbox, error) {
	inner := wire.Spec{Process: p, Remaining: ttl, Inodes: map[string]uint64{}, Devices: map[string]uint64{}}
	if err := describeMounts(&inner, slices.DeleteFunc(slices.Clone(j.spec.Mounts), func(m wire.Mount) bool { return m.ReadOnly || m.Source == "" })); err != nil {
		return nil, err
	}
	gateway := driver.Gateway(j.machine, func() egress.Rules { return egress.Rules{Mode: network.None} })
	s := &sandbox{isolated: j, settled: make(chan wire.Settled, 1), done: make(chan struct{})}
	if err := s.connect(ctx, inner, hostFiles(j.spec, inner), comparison{}, gateway, driver.Hooks{Event: func(string) {}, Stderr: stderr}); err != nil {
		if s.session != nil {
			s.Kill()
		}
		return nil, err
	}
	return s, nil
}
