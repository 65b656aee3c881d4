//go:build !linux

package native

import (
	"context"
	"errors"
	"io"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/internal/hint"
)

func errLinuxOnly() error {
	return hint.With(errors.New("the native backend exists only on Linux"), "install Docker or Podman, and use --backend container")
}

// Check says that there is no native backend here.
func Check(context.Context) error { return errLinuxOnly() }

// Platform implements backend.Backend.
func (Backend) Platform(context.Context, string, io.Writer) (backend.Platform, error) {
	return backend.Platform{}, errLinuxOnly()
}

// Create implements backend.Backend.
func (Backend) Create(context.Context, backend.Spec) (backend.Sandbox, error) {
	return nil, errLinuxOnly()
}

// Kill fails, as no sandbox here can be native.
func (Backend) Kill(context.Context, backend.Handle) error { return errLinuxOnly() }

// Sweep has nothing to remove here.
func (Backend) Sweep(func(id string) bool) {}
