// Package all finds a backend's driver by its name. It is the one package that imports the drivers.
package all

import (
	"cmp"
	"context"
	"errors"
	"os"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/container"
	"mcp-sandbox/bridge/driver/e2b"
	"mcp-sandbox/bridge/driver/native"
	"mcp-sandbox/bridge/driver/seatbelt"
	"mcp-sandbox/bridge/driver/vm"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// drivers has a row for each row of package backend. Only Register changes it.
var drivers = map[string]func(*machine.Machine) driver.Driver{
	backend.Native:    native.New,
	backend.Container: container.New,
	backend.Seatbelt:  seatbelt.New,
	backend.VM:        vm.New,
	backend.E2B:       e2b.New,
}

// Main acts as a driver's own process and exits, if args (the program's whole command line) ask for that.
func Main(args []string) { seatbelt.Main(args) }

// Register adds a backend that is not built in. Call it before anything is launched.
func Register(name string, traits backend.Traits, newDriver func(*machine.Machine) driver.Driver) {
	backend.Add(name, traits)
	drivers[name] = newDriver
}

// New returns the driver of a backend.
func New(name string, m *machine.Machine) (driver.Driver, error) {
	if drivers[name] == nil {
		return nil, hint.With(cmp.Or(backend.Check(name), errors.New("no backend is chosen")), "mcp-sandbox config set backend auto")
	}
	return drivers[name](m), nil
}

// Describe names a backend for people, as it would run a server with that runtime now.
func Describe(dir state.Dir, name, runtime string) string {
	m, _ := machine.New(dir, os.Environ()) // doctor and every launch report broken settings
	d, _ := New(name, m)
	if tiered, ok := d.(driver.Tiered); ok {
		return tiered.Tier()
	}
	return backend.Describe(name, cmp.Or(runtime, m.Settings.Runtime), m.Settings.Rootless)
}

// Accounts returns the drivers that need the user's key, by backend.
func Accounts(m *machine.Machine) map[string]driver.Account {
	accounts := map[string]driver.Account{}
	for name, newDriver := range drivers {
		if account, ok := newDriver(m).(driver.Account); ok {
			accounts[name] = account
		}
	}
	return accounts
}

// Survey records what later launches must know of this machine.
func Survey(ctx context.Context, m *machine.Machine) error {
	engine, _ := container.Address(ctx, m) // one that is configured but not running is recorded too
	return m.Survey(ctx, engine)
}

// Kill ends a sandbox from any process. It returns nil only once the sandbox is gone.
func Kill(ctx context.Context, dir state.Dir, h driver.Handle) error {
	m, _ := machine.New(dir, os.Environ()) // the kill switch must work with broken settings too
	d, err := New(h.Backend, m)
	if err != nil {
		return hint.With(err, "use the mcp-sandbox that started it")
	}
	return d.Kill(ctx, h)
}

// Sweep removes the containers, VMs, cgroups and throw-away folders of every launch whose id keep does not accept.
func Sweep(ctx context.Context, dir state.Dir, keep func(id string) bool) error {
	m, err := machine.New(dir, os.Environ())
	for _, name := range backend.Names() {
		err = errors.Join(err, drivers[name](m).Sweep(ctx, keep))
	}
	driver.SweepScratch(dir, keep)
	return err
}
