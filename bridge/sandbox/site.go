package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/swap"
	"mcp-sandbox/bridge/wire"
)

// Hooks connect a start to whoever supervises it. Only ID is required.
type Hooks struct {
	ID       string                     // names the launch in what Sweep looks at
	Created  func(backend.Handle) error // once for each sandbox, before anything runs in it; an error ends the start
	Stderr   io.Writer                  // the server's
	Event    func(string)               // what was refused, reached or not enforced
	Progress io.Writer                  // pulls and installs
}

func (h Hooks) withDefaults() Hooks {
	if h.Created == nil {
		h.Created = func(backend.Handle) error { return nil }
	}
	if h.Event == nil {
		h.Event = func(string) {}
	}
	h.Stderr, h.Progress = cmp.Or(h.Stderr, io.Discard), cmp.Or(h.Progress, io.Discard)
	return h
}

// site is a backend that is ready for the sandboxes of one start: those that install, and the server's.
type site struct {
	*Recipe
	hooks     Hooks
	backend   backend.Backend
	platform  backend.Platform
	furniture furniture
	copies    parcels
}

// plan is one sandbox, in the terms that all backends share.
type plan struct {
	argv    []string
	env     map[string]string
	path    []string // in front of the sandbox's own PATH
	dir     string
	tmp     string // TMPDIR, if it is not to be /tmp
	home    string // on the host; "" for one that is thrown away
	scratch string // a folder on the host that goes with the sandbox
	mounts  []wire.Mount
	files   map[string][]byte
	swap    *swap.Swap // nil unless secrets stay outside
	trust   []byte     // authorities beside the machine's, as PEM

	keeper  *keeper                         // nil unless it runs the server
	adjust  func(*backend.Spec, *wire.Spec) // for an image that is itself the server
	release func()                          // lets its store be cleaned up

	rules  func() egress.Rules
	limits policy.Limits
	ttl    time.Duration
	stderr io.Writer
	event  func(string)
}

func (r *Recipe) openSite(ctx context.Context, hooks Hooks) (*site, error) {
	s := &site{Recipe: r, hooks: hooks.withDefaults()}
	var err error
	s.backend, s.platform, err = openBackend(ctx, r.machine, Choice{r.Backend, cmp.Or(r.policy.Image, imageFor(r.machine.Settings, r.entry.Shape, r.policy.Known)), r.policy.Runtime}, r.entry.Shape, s.hooks.Progress)
	if err == nil {
		s.furniture, err = furnish(ctx, r.machine.Dir, s.platform)
	}
	return s, err
}

func (s *site) isNative() bool { return s.Backend == launch.Native }

// specs turns a plan into what the backend and the guest are told.
func (s *site) specs(p plan) (backend.Spec, wire.Spec, error) {
	rules := p.rules()
	inner := wire.Spec{Files: p.files, Network: rules.Mode != address.None, Ports: wire.Ports{Outward: rules.Ports("")}}
	if inner.Network {
		var err error
		if inner.CA, err = s.machine.Network().Authorities(); err != nil {
			return backend.Spec{}, inner, err
		}
	}
	inner.CA = append(inner.CA, p.trust...)
	inner.Process = wire.Process{Argv: p.argv, Env: s.environ(p, inner.CA != nil), Dir: cmp.Or(p.dir, wire.HomeDir), Writable: []string{"/tmp"}}
	p.keeper.equip(&inner)
	mounts := slices.Concat(s.furniture.mounts(), []wire.Mount{{Source: p.home, Path: wire.HomeDir}})
	for _, m := range p.mounts {
		mounts = append(slices.DeleteFunc(mounts, func(old wire.Mount) bool { return old.Path == m.Path }), m)
	}
	slices.SortStableFunc(mounts, func(a, b wire.Mount) int { return cmp.Compare(a.Path, b.Path) })
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	inner.BootID, inner.Inodes = strings.TrimSpace(string(bootID)), map[string]uint64{}
	for _, m := range mounts {
		inode, mode, err := identify(m.Source)
		if err != nil {
			return backend.Spec{}, inner, fmt.Errorf("sharing %s: %w", m.Source, err)
		}
		if inner.Inodes[m.Path] = inode; mode&os.ModeSocket != 0 {
			inner.Process.Sockets = append(inner.Process.Sockets, m.Path)
		} else if !m.ReadOnly {
			inner.Process.Writable = append(inner.Process.Writable, m.Path)
		}
	}
	outer := backend.Spec{
		ID: s.hooks.ID, Name: s.Name, Platform: s.platform, Runtime: cmp.Or(s.policy.Runtime, s.machine.Settings.Runtime),
		Mounts: mounts, Network: inner.Network, Workspace: s.machine.Dir.Path(scratchFolder),
		Memory: int64(p.limits.Memory), CPUs: p.limits.CPUs, Processes: p.limits.Processes,
	}
	if p.adjust != nil {
		p.adjust(&outer, &inner)
	}
	return outer, inner, nil
}

// makeHome returns a private home on the host. One that is thrown away is named for its launch, for Sweep.
func (s *site) makeHome(name string) (string, error) {
	home, err := s.machine.Dir.Mkdir("homes", name)
	if name == "" && err == nil {
		if home, err = s.machine.Dir.Mkdir(scratchFolder); err == nil {
			home, err = os.MkdirTemp(home, s.hooks.ID+".")
		}
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(home)
}
