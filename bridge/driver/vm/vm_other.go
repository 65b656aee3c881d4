//go:build !linux || !amd64

package vm

import (
	"context"
	"errors"
	"io"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
)

type otherSystemError struct{}

func (otherSystemError) Error() string { return "the vm backend exists only on Linux on amd64" }
func (otherSystemError) Unwrap() error { return errors.ErrUnsupported }

func refusal() error { return hint.With(otherSystemError{}, "use --backend container") }

func (vmDriver) Check(context.Context, driver.Request, io.Writer) error { return refusal() }

func (vmDriver) Open(context.Context, driver.Request, driver.Hooks) (plan.Platform, error) {
	return plan.Platform{}, refusal()
}

func (vmDriver) Start(context.Context, *plan.Plan, driver.Hooks) (driver.Sandbox, error) {
	return nil, refusal()
}
