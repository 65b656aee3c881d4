package sandbox

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/peek"
)

// planStore plans the program of a store, with the runtime that base shows.
func (s *site) planStore(ctx context.Context, p *plan, base plan, packages store.Store) error {
	packages.State, packages.Progress, packages.User = s.machine.Dir, s.hooks.Progress, s.Name
	prepare := packages.Prepare
	if s.trial != nil {
		prepare = func(ctx context.Context) (store.Installed, error) { return packages.Try(ctx, s.trial) }
	}
	installed, err := prepare(ctx)
	if err != nil {
		return err
	}
	p.release = installed.Release
	if installed.Fresh {
		// The wait spares a store that another entry of the same name still launches from.
		store.Clean(s.machine.Dir, func(name string) bool { return peek.Exists(policy.Path(s.machine.Dir, name)) }, 7*24*time.Hour)
	}
	dir, err := filepath.EvalSymlinks(installed.Dir)
	p.argv = []string{installed.Bin}
	p.path = append([]string{installed.Programs}, base.path...)
	p.mounts = slices.Concat(p.mounts, base.mounts, []wire.Mount{{Source: dir, Path: wire.StoreDir, ReadOnly: true}})
	return err
}

// withInstallVariables adds the entry's word on where its packages are, which counts just as its options would.
func withInstallVariables(shape launch.Shape, variables map[string]string) launch.Shape {
	if shape.Kind == launch.NPM {
		for _, key := range slices.Sorted(maps.Keys(variables)) {
			if strings.EqualFold(key, "npm_config_registry") {
				shape.Registry = cmp.Or(shape.Registry, variables[key])
			}
		}
		return shape
	}
	first, extra := store.IndexesIn(variables)
	shape.Registry, shape.Python.Indexes = cmp.Or(shape.Registry, first), slices.Concat(shape.Python.Indexes, extra)
	shape.Version = cmp.Or(shape.Version, launch.PythonVersion(variables["UV_PYTHON"]))
	return shape
}
