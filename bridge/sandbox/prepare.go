package sandbox

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
)

// planPackage plans the program of an npm package, which it installs if need be.
func (s *site) planPackage(ctx context.Context, p *plan, _ *policy.View) error {
	var base plan // what installs and launches both need
	runtime, npm := s.platform.Image, []string{"npm"}
	if s.isNative() {
		node, err := s.machine.node(ctx)
		if err != nil {
			return err
		}
		abi, err := s.machine.nodeABI(ctx, node)
		if err = cmp.Or(err, s.showRuntime(&base, node)); err != nil {
			return err
		}
		runtime = "native-" + s.platform.Arch + "-" + abi
		if cli := filepath.Join(node, "..", "..", "lib", "node_modules", "npm", "bin", "npm-cli.js"); exists(cli) {
			npm = []string{node, cli}
		}
	}
	return s.planStore(ctx, p, base, store.Store{
		Shape: s.entry.Shape, Runtime: runtime, Npmrc: s.machine.npmrc,
		Run: func(ctx context.Context, job store.Job) (string, error) {
			job.Argv = slices.Concat(npm, job.Argv[1:])
			return s.runJob(ctx, base, job)
		},
	})
}

// planStore plans the program of a store, with the runtime that base shows.
func (s *site) planStore(ctx context.Context, p *plan, base plan, packages store.Store) error {
	packages.State, packages.Progress = s.machine.dir, s.hooks.Progress
	installed, err := packages.Prepare(ctx)
	if err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(installed.Dir)
	p.argv = []string{installed.Bin}
	p.path = append([]string{installed.Programs}, base.path...)
	p.mounts = slices.Concat(p.mounts, base.mounts, []wire.Mount{{Source: dir, Path: wire.StoreDir, ReadOnly: true}})
	return err
}
