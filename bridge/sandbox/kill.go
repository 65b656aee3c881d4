package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// Kill ends a sandbox from any process. It returns nil only once the sandbox is gone.
func Kill(ctx context.Context, dir state.Dir, h backend.Handle) error {
	switch h.Backend {
	case launch.Native:
		return nativeOf(dir).Kill(ctx, h)
	case launch.E2B:
		return cloudReaper(dir).Kill(ctx, h.VM)
	}
	return engineAt(dir, h.Engine).Kill(ctx, h.Container)
}

// Sweep removes the containers, VMs, cgroups and throw-away homes of every launch that keep does not name.
func Sweep(ctx context.Context, dir state.Dir, keep func(id string) bool) error {
	settings, err := dir.Settings()
	if settings.Engine != "" {
		// An engine that is not running has no running container, and is swept another time.
		if err = engineAt(dir, settings.Engine).Sweep(ctx, keep); container.IsStopped(err) {
			err = nil
		}
	}
	homes, _ := os.ReadDir(dir.Path(scratchFolder))
	for _, home := range homes {
		if !keep(strings.TrimSuffix(home.Name(), filepath.Ext(home.Name()))) {
			wipe.Folder(dir.Path(scratchFolder, home.Name()))
		}
	}
	nativeOf(dir).Sweep(keep)
	return errors.Join(err, cloudReaper(dir).Sweep(ctx, keep))
}

// cloudReaper takes its route from the settings alone, as the process may have a server's variables.
func cloudReaper(dir state.Dir) e2b.Reaper {
	settings, _ := dir.Settings() // the kill switch must work with a broken file too
	route, _ := machine.ConfiguredNetwork(settings).CloudRoute()
	return e2b.Reaper{State: dir, Route: route, Env: e2b.FromEnv(os.Getenv)}
}
