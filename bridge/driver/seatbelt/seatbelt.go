// Package seatbelt runs a server on macOS under sandbox-exec, with no engine. It is experimental: it starts nothing until it
// has passed a self-test on the machine (selftest.go, probes.go).
//
// There is no guest, as there is no namespace to put one in. layout.go carries out a plan at the host's own paths, profile.go
// and regex.go make its rules, proxy.go is its way to the network, and watcher.go, sandbox.go, family.go and kill.go see to
// it that it ends. Only system_darwin.go needs a Mac.
package seatbelt

import (
	"context"
	"crypto/rand"
	"io"
	"maps"
	"os"
	"runtime"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/wipe"
)

// label is backend.Label of this backend.
const label = backend.Seatbelt + " (experimental)"

const useDocker = "install Docker or Podman, and use --backend container"

// seatbelt starts sandboxes, whether or not they are known to hold.
type seatbelt struct {
	machine     *machine.Machine
	sandboxExec string
}

// tested is the driver that the rest of the program gets. It opens only where the self-test has passed.
type tested struct {
	*seatbelt
	system   func() (version string, err error)
	selfTest func(context.Context, driver.Hooks) error
}

// New returns the driver.
func New(m *machine.Machine) driver.Driver {
	d := &seatbelt{m, "/usr/bin/sandbox-exec"}
	return tested{d, systemVersion, d.selfTest}
}

func (d tested) Check(ctx context.Context, r driver.Request, progress io.Writer) error {
	_, err := d.Open(ctx, r, driver.Hooks{Progress: progress})
	return err
}

func (d tested) Open(ctx context.Context, r driver.Request, h driver.Hooks) (plan.Platform, error) {
	version, err := d.system()
	if err != nil {
		return plan.Platform{}, hint.With(err, "use --backend auto")
	}
	if h.ID == "" {
		h.ID = "selftest-" + rand.Text()
	}
	if err := d.prove(ctx, version, h); err != nil {
		return plan.Platform{}, err
	}
	return d.seatbelt.Open(ctx, r, h)
}

func (*seatbelt) Check(context.Context, driver.Request, io.Writer) error { return nil }

func (*seatbelt) Open(context.Context, driver.Request, driver.Hooks) (plan.Platform, error) {
	return plan.Platform{Arch: runtime.GOARCH, UID: os.Geteuid(), GID: os.Getegid(), System: systemPaths()}, nil
}

// Differences implements verify.Different.
func (*seatbelt) Differences() verify.Differences {
	return verify.Differences{NoGuest: true, Unpromised: map[verify.Promise]string{
		verify.NoSurvivors: "a child that calls setsid and loses its parent can live on, still confined",
	}}
}

func (d *seatbelt) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	return d.start(ctx, p, h)
}

// start takes places beside the plan's.
func (d *seatbelt) start(ctx context.Context, p *plan.Plan, h driver.Hooks, more ...place) (_ driver.Sandbox, err error) {
	self, err := ownProgram()
	if err != nil {
		return nil, errNoWatcher(err)
	}
	gateway, trust, err := local.Gateway(d.machine, p, h)
	if err != nil {
		return nil, err
	}
	if p.Network {
		extra, err := d.machine.Network().Authorities()
		if err != nil {
			return nil, err
		}
		trust = append(extra, trust...)
	}
	way, err := openProxy(gateway, trust)
	if err != nil {
		return nil, err
	}
	if h.Hide != nil {
		h.Hide([]string{way.password, way.login()})
	}
	scratch, err := driver.MakeScratch(d.machine.Dir, h.ID)
	release := func() {
		way.close()
		local.TidyTemp(p.Temp)
		wipe.Folder(scratch)
	}
	if err != nil {
		way.close()
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	l, err := newLayout(d.machine, p, scratch, self, trust)
	if err != nil {
		return nil, err
	}
	l.places, l.proxyPort = append(l.places, more...), way.port
	maps.Copy(l.command.Env, way.variables())
	for _, note := range l.notes {
		h.Event(note)
	}
	s, err := startWatcher(d.machine.Dir, self, h.ID)
	if err != nil {
		return nil, err
	}
	s.release = release
	confine := append(append([]string{d.sandboxExec}, newProfile(l.access).arguments()...), self, wire.Arg, launchRole)
	if err := s.run(ctx, confine, l.command, p.TTL, h); err != nil {
		return nil, err
	}
	return s, nil
}

func ownProgram() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return peek.Real(self)
}
