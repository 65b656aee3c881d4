package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// addCommand adds the server's program, by the kind of its command.
func (p *Plan) addCommand(ctx context.Context, in *Inputs) error {
	if p.adoptStagedCode(ctx, in) {
		return nil
	}
	switch in.Invocation.Command.Kind {
	case launch.Image:
		return p.addImage(in)
	case launch.NPM:
		return p.addNpm(ctx, in)
	case launch.Host:
		if in.Invocation.Command.Task.Name != "" {
			return p.addTask(ctx, in)
		}
		if in.Invocation.Command.Runtime() != "" {
			return p.addRuntime(in)
		}
		return p.addProgram(ctx, in)
	}
	return p.addUv(in)
}

// showScript shows the server its script, and returns where that really is.
func (in *Inputs) showScript() (string, error) {
	script, err := in.view.Code(in.Run.Name, in.scriptPath())
	if err != nil {
		return "", hint.With(fmt.Errorf("the server's script: %w", err), "%s", cmp.Or(hint.Of(err), "correct its path in the entry"))
	}
	return script, nil
}

// addArguments adds the script, the server's arguments and the files that they name.
func (p *Plan) addArguments(in *Inputs) error {
	command := in.Invocation.Command
	if command.Interpreter() == "python" {
		p.showPythonCode(in)
	}
	if command.Task.Name != "" || command.Runtime() == "go" { // the plan has what comes before the arguments
		command.Options, command.Script = nil, ""
	} else if command.Runtime() == "deno" {
		command.Args = slices.Concat(command.Packages, command.Args)
	}
	for _, option := range command.Options {
		p.Argv = append(p.Argv, in.view.Rewrite(option, Inside))
	}
	if command.Script != "" {
		script, err := in.showScript()
		if err != nil {
			return err
		}
		p.Argv = append(p.Argv, Inside(script))
	}
	for _, arg := range command.Args {
		p.Argv = append(p.Argv, in.view.Rewrite(p.Copies.Respell(arg), Inside))
	}
	for key, value := range p.Env {
		p.Env[key] = in.view.Rewrite(p.Copies.Respell(value), Inside)
	}
	if dir := peek.Resolved(in.onHost(command.Dir)); command.Dir != "" && command.Task.Name == "" && in.view.Shows(dir) {
		p.Dir = Inside(dir)
	} else if dir, err := peek.Real(in.Invocation.Dir); err == nil && p.Dir == "" && (in.view.Shows(dir) || dir == in.view.Project()) {
		p.Dir = Inside(dir)
	}
	for _, m := range in.view.Mounts() {
		m.Path = Inside(m.Path)
		p.Mounts = append(p.Mounts, m)
	}
	return nil
}
