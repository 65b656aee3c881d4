package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// planUv plans what uvx or `uv run` would start, in an environment that it makes in a store if need be.
func (s *site) planUv(ctx context.Context, p *plan, view *policy.View) error {
	shape := s.entry.Shape
	var source store.Source
	if shape.Kind == launch.Project {
		var err error
		if source, err = s.readProject(p, view); err != nil {
			return err
		}
	}
	for _, file := range shape.Python.Requirements {
		path, err := s.namedFile(view, file)
		if err == nil {
			err = source.AddRequirements(path)
		}
		if err != nil {
			return err
		}
	}
	return s.planEnvironment(ctx, p, source)
}

// readProject finds what `uv run` would install, and shows the server its project.
func (s *site) readProject(p *plan, view *policy.View) (store.Source, error) {
	shape := s.entry.Shape
	dir, err := filepath.EvalSymlinks(s.onHost(shape.Program))
	if err != nil {
		return store.Source{}, hint.With(fmt.Errorf("the server's project: %w", err), "correct its path in the entry")
	}
	if shape.Script != "" {
		script, err := s.showScript(view)
		if err != nil {
			return store.Source{}, err
		}
		if source, inline, err := store.ReadScript(script, s.inputs.variables); inline {
			return source, err
		}
	}
	if !s.policy.SeeksProject(shape) {
		return store.Source{Origin: dir}, nil
	}
	source, err := store.FindProject(dir, peek.Resolved(s.machine.Dir.Home), s.inputs.variables)
	if err != nil {
		return source, err
	}
	if source.Project == nil {
		// uv then takes a virtual environment that is there.
		if venv := filepath.Join(dir, ".venv"); peek.Exists(filepath.Join(venv, "pyvenv.cfg")) {
			return s.readVenv(p, view, venv)
		}
		return source, nil
	}
	source.Project.Inside, source.Project.Hidden = inside, view.Hides
	return source, view.CodeFolder(s.Name, source.Project.Root)
}

// planEnvironment plans the program of a Python environment in a store.
func (s *site) planEnvironment(ctx context.Context, p *plan, source store.Source) error {
	shape := withInstallVariables(s.entry.Shape, s.inputs.variables)

	var python, installer plan
	runtime, uv := s.platform.Image, "uv"
	if s.isNative() {
		var err error
		if uv, err = s.machine.Uv(); err != nil {
			return err
		}
		// Without a Python here, uv downloads one into the store.
		found := s.machine.Python(cmp.Or(shape.Version, source.Version))
		if found != "" {
			err = s.showRuntime(&python, found)
		}
		installer = python
		if err = cmp.Or(err, s.showRuntime(&installer, uv)); err != nil {
			return err
		}
		runtime = "native-" + s.platform.Arch + "-" + found
	}
	p.env["VIRTUAL_ENV"] = wire.StoreDir + "/venv"
	return s.planStore(ctx, p, python, store.Store{
		Shape: shape, Source: source, Runtime: runtime, Indexes: s.machine.Indexes, Reach: s.reach,
		Run: func(ctx context.Context, job store.Job) (string, error) {
			job.Argv = slices.Concat([]string{uv}, job.Argv[1:])
			return s.runJob(ctx, installer, job)
		},
	})
}
