package sandbox

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// planNpm plans the program of an npm package, which it installs if need be.
func (s *site) planNpm(ctx context.Context, p *plan, view *policy.View) error {
	script, shape, err := s.localPackage()
	if err != nil {
		return err
	}
	if script != "" {
		return s.planLocal(ctx, p, view, script)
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
