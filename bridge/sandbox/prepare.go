package sandbox

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/peek"
)

// planPackage plans the program of an npm package, which it installs if need be.
func (s *site) planPackage(ctx context.Context, p *plan, view *policy.View) error {
	script, shape, err := s.localPackage()
	if err != nil {
		return err
	}
	if script != "" {
		return s.planLocal(ctx, p, view, script)
	}
	for key, value := range s.installEnv {
		if strings.EqualFold(key, "npm_config_registry") { // the entry's word on where its package is, as --registry would be
			shape.Registry = cmp.Or(shape.Registry, value)
		}
	}
	var base plan // what installs and launches both need
	runtime, npm := s.platform.Image, []string{"npm"}
	if s.isNative() {
		node, err := s.machine.NodeOf(ctx, shape.Version)
		if err != nil {
			return err
		}
		abi, err := s.machine.NodeABI(ctx, node)
		if err = cmp.Or(err, s.showRuntime(&base, node)); err != nil {
			return err
		}
		runtime = "native-" + s.platform.Arch + "-" + abi
		if cli := filepath.Join(node, "..", "..", "lib", "node_modules", "npm", "bin", "npm-cli.js"); peek.Exists(cli) {
			npm = []string{node, cli}
		}
	}
	return s.planStore(ctx, p, base, store.Store{
		Shape: shape, Runtime: runtime, Npmrc: s.machine.Npmrc,
		Run: func(ctx context.Context, job store.Job) (string, error) {
			job.Argv = slices.Concat(npm, job.Argv[1:])
			return s.runJob(ctx, base, job)
		},
	})
}

// planLocal plans the script of a package that the project has installed.
func (s *site) planLocal(ctx context.Context, p *plan, view *policy.View, script string) error {
	script, err := view.Code(s.Name, script)
	if err != nil {
		return err
	}
	if p.argv = []string{inside(script)}; interpreterOf(shebang(script)) == "node" {
		p.argv = []string{"node", inside(script)}
	}
	if !s.isNative() {
		return nil
	}
	node, err := s.machine.NodeOf(ctx, s.entry.Shape.Version)
	if err != nil {
		return err
	}
	return s.showRuntime(p, node)
}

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
	if p.release = installed.Release; installed.Fresh {
		// The wait spares a store that another entry of the same name still launches from.
		store.Clean(s.machine.Dir, func(name string) bool { return peek.Exists(policy.Path(s.machine.Dir, name)) }, 7*24*time.Hour)
	}
	dir, err := filepath.EvalSymlinks(installed.Dir)
	p.argv = []string{installed.Bin}
	p.path = append([]string{installed.Programs}, base.path...)
	p.mounts = slices.Concat(p.mounts, base.mounts, []wire.Mount{{Source: dir, Path: wire.StoreDir, ReadOnly: true}})
	return err
}

// releaseAfter keeps the plan's store from being cleaned up until process, if there is one, has ended.
func (p *plan) releaseAfter(process *Process) {
	switch {
	case p.release == nil:
	case process == nil:
		p.release()
	default:
		go func() {
			process.Wait()
			p.release()
		}()
	}
}
