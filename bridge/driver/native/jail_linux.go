package native

import (
	"context"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
)

// Isolate returns a guest in namespaces, for a backend that confines a program of its own there. Kill ends it.
func Isolate(ctx context.Context, m *machine.Machine, spec local.Spec) (local.Isolated, error) {
	return nativeDriver{m}.create(ctx, spec)
}

// Layout returns the root of a sandbox with these mounts.
func Layout(mounts []wire.Mount) wire.Layout { return systemLayout(mounts) }
