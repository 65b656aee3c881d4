//go:build !linux

package native

import (
	"context"
	"errors"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

var errLinuxOnly = hint.With(errors.New("the native backend exists only on Linux"), "install Docker or Podman, and use --backend container")

// Check says that there is no native backend here.
func Check(context.Context) error { return errLinuxOnly }

func check(state.Dir) error { return errLinuxOnly }

func platform() (plan.Platform, error) { return plan.Platform{}, errLinuxOnly }

func (nativeDriver) create(context.Context, local.Spec) (local.Isolated, error) {
	return nil, errLinuxOnly
}

func (nativeDriver) Kill(context.Context, driver.Handle) error { return errLinuxOnly }

func (nativeDriver) Sweep(context.Context, func(id string) bool) error { return nil }
