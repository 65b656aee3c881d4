package plan

import (
	"cmp"
	"fmt"
	"path/filepath"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// addUv adds what uvx or `uv run` would start, in an environment that it makes in a store if need be.
func (p *Plan) addUv(in *Inputs) error {
	command := in.Invocation.Command
	var source store.Source
	if command.Kind == launch.Project {
		var err error
		if source, err = p.readProject(in); err != nil {
			return err
		}
	}
	for _, file := range command.Python.Requirements {
		path, err := in.namedFile(file)
		if err == nil {
			err = source.AddRequirements(path)
		}
		if err != nil {
			return err
		}
	}
	return p.addEnvironment(in, source)
}

// readProject finds what `uv run` would install, and shows the server its project.
func (p *Plan) readProject(in *Inputs) (store.Source, error) {
	command := in.Invocation.Command
	dir, err := peek.Real(in.onHost(command.Program))
	if err != nil {
		return store.Source{}, hint.With(fmt.Errorf("the server's project: %w", err), "correct its path in the entry")
	}
	if command.Script != "" {
		script, err := in.showScript()
		if err != nil {
			return store.Source{}, err
		}
		if source, inline, err := store.ReadScript(script, in.variables); inline {
			return source, err
		}
	}
	if !in.Policy.SeeksProject(command) {
		return store.Source{Origin: dir}, nil
	}
	source, err := store.FindProject(dir, peek.Resolved(in.Machine.Dir.Home), in.variables)
	if err != nil {
		return source, err
	}
	if source.Project == nil {
		// uv then takes a virtual environment that is there.
		if venv := filepath.Join(dir, ".venv"); peek.Exists(filepath.Join(venv, "pyvenv.cfg")) {
			return p.readVenv(in, venv)
		}
		return source, nil
	}
	source.Project.Inside, source.Project.Hidden = Inside, in.view.Hides
	return source, in.view.CodeFolder(in.Run.Name, source.Project.Root)
}

// addEnvironment adds the program of a Python environment in a store.
func (p *Plan) addEnvironment(in *Inputs, source store.Source) error {
	command := withInstallVariables(in.Invocation.Command, in.variables)

	python, installer := *p.Empty(), *p.Empty()
	interpreter, uv := p.Platform.Image, "uv"
	if in.hostPrograms() {
		var err error
		if uv, err = in.Machine.Uv(); err != nil {
			return err
		}
		// Without a Python here, uv downloads one into the store.
		found := in.Machine.Python(cmp.Or(command.Version, source.Version))
		if found != "" {
			err = python.showInterpreter(in, found)
		}
		installer = python
		if err = cmp.Or(err, installer.showInterpreter(in, uv)); err != nil {
			return err
		}
		interpreter = "native-" + p.Platform.Arch + "-" + found
	}
	p.Env["VIRTUAL_ENV"] = wire.StoreDir + "/venv"
	p.addInstall(Install{Command: command, Source: source, Interpreter: interpreter, Installer: []string{uv}, Sandbox: &installer}, &python)
	return nil
}
