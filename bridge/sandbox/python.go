package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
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
		if source, inline, err := store.ReadScript(script, s.installEnv); inline {
			return source, err
		}
	}
	// A migrated entry that names no folder and no script must not get whichever project its client was started in.
	unnamed := s.policy.Config != "" && shape.Program == "./" && shape.Script+shape.Dir+s.policy.Dir+s.policy.Project == ""
	if shape.Python.NoProject || unnamed {
		return store.Source{Origin: dir}, nil
	}
	source, err := store.FindProject(dir, resolved(s.machine.dir.Home), s.installEnv)
	if err != nil {
		return source, err
	}
	if source.Project == nil {
		// uv then takes a virtual environment that is there.
		if venv := filepath.Join(dir, ".venv"); exists(filepath.Join(venv, "pyvenv.cfg")) {
			return s.readVenv(p, view, venv)
		}
		return source, nil
	}
	source.Project.Inside, source.Project.Hidden = inside, view.Hides
	return source, view.CodeFolder(s.Name, source.Project.Root)
}

// planEnvironment plans the program of a Python environment in a store.
func (s *site) planEnvironment(ctx context.Context, p *plan, source store.Source) error {
	shape := withUvVariables(s.entry.Shape, s.installEnv)

	var python, installer plan
	runtime, uv := s.platform.Image, "uv"
	if s.isNative() {
		var err error
		if uv, err = s.machine.uv(); err != nil {
			return err
		}
		// Without a Python here, uv downloads one into the store.
		found := s.machine.python(cmp.Or(shape.Version, source.Version))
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
		Shape: shape, Source: source, Runtime: runtime, Indexes: s.machine.indexes, Reach: s.reach,
		Run: func(ctx context.Context, job store.Job) (string, error) {
			job.Argv = slices.Concat([]string{uv}, job.Argv[1:])
			return s.runJob(ctx, installer, job)
		},
	})
}

// withUvVariables adds the entry's word on where its packages are, which counts just as its options would.
func withUvVariables(shape launch.Shape, variables map[string]string) launch.Shape {
	first, extra := store.IndexesIn(variables)
	shape.Registry, shape.Python.Indexes = cmp.Or(shape.Registry, first), slices.Concat(shape.Python.Indexes, extra)
	shape.Version = cmp.Or(shape.Version, launch.PythonVersion(variables["UV_PYTHON"]))
	return shape
}

// uv returns the user's own uv. Like any installer, it runs only in a sandbox.
func (m *machine) uv() (string, error) {
	if path := m.ownProgram("uv", ""); path != "" {
		return path, nil
	}
	return "", hint.With(errors.New("there is no uv on your PATH"), "install uv, or use --backend container")
}

// python returns the Python that the user's uv would take: one of its own, or else the one on PATH.
func (m *machine) python(version string) string {
	if strings.ContainsAny(version, "<>~") {
		version = ""
	}
	version = strings.TrimLeft(version, "=")
	minor := strings.Split(version, ".")
	managed := newest("python3", version, filepath.Join(m.dir.Home, ".local", "share", "uv", "python"), "cpython-*/bin")
	if managed != "" && (version == "" || hasVersion(managed, version)) {
		return resolved(managed)
	}
	return cmp.Or(m.ownProgram("python"+strings.Join(minor[:min(2, len(minor))], "."), version), m.ownProgram("python3", version), m.ownProgram("python", version))
}

func (m *machine) indexes() (store.Indexes, error) {
	config := cmp.Or(m.getenv("XDG_CONFIG_HOME"), m.getenv("APPDATA"), filepath.Join(m.dir.Home, ".config"))
	netrc := cmp.Or(m.getenv("NETRC"), filepath.Join(m.dir.Home, ".netrc"))
	x, err := store.ReadIndexes(m.env, netrc, cmp.Or(m.getenv("UV_CONFIG_FILE"), filepath.Join(config, "uv", "uv.toml")), "/etc/uv/uv.toml")
	x.Default = cmp.Or(m.settings.PythonIndex, x.Default)
	return x, err
}

// resolved returns path with its links followed, if it exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
