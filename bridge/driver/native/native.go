// Package native isolates a guest with Linux namespaces, on the host's own system files, read-only. It needs no
// engine and no privilege.
package native

import (
	"cmp"
	"context"
	"errors"
	"io"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
)

type nativeDriver struct{ machine *machine.Machine }

// New returns the driver.
func New(m *machine.Machine) driver.Driver { return nativeDriver{m} }

func (d nativeDriver) Check(context.Context, driver.Request, io.Writer) error {
	return check(d.machine.Dir)
}

func (nativeDriver) Open(context.Context, driver.Request, driver.Hooks) (plan.Platform, error) {
	return platform()
}

func (d nativeDriver) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	s, err := local.Start(ctx, d.machine, p, h, d.create)
	if errors.Is(err, local.ErrGuestFailed) {
		err = cmp.Or(check(d.machine.Dir), err) // which knows how to mend the usual cause
	}
	return s, err
}
