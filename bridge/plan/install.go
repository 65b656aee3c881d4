package plan

import (
	"cmp"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/store"
)

// Install is the packages that a server needs. Its program is one of theirs, unless Begin has named another.
type Install struct {
	Command launch.Command
	Source  store.Source

	// A backend with shares installs them once, into a store on this machine.
	Interpreter string   // names what their compiled parts must fit
	Installer   []string // npm or uv
	Sandbox     *Plan    // shows the installer, and nothing of the user's
}

// addInstall adds packages, and the interpreter that base shows.
func (p *Plan) addInstall(install Install, base *Plan) {
	p.Install, p.Path = &install, append([]string{store.Programs(install.Command.Kind)}, base.Path...)
	p.Mounts = append(p.Mounts, base.Mounts...)
}

// withInstallVariables adds the entry's word on where its packages are, and on their Python.
func withInstallVariables(command launch.Command, variables map[string]string) launch.Command {
	if command.Kind != launch.NPM {
		command.Version = cmp.Or(command.Version, launch.PythonVersion(variables["UV_PYTHON"]))
	}
	return command.WithRegistries(variables)
}

// refuseCode holds what is to be installed and run against the machine policy. Env files, wrappers and a project's own
// packages have had their say only by now.
func (p *Plan) refuseCode(in *Inputs) error {
	ceiling, command, variables := in.Policy.System, in.Invocation.Command, in.serverVariables()
	if !in.Policy.Traits().Shares {
		variables = p.Env
	}
	if p.Install != nil {
		command = p.Install.Command
	} else if command.Kind == launch.NPM {
		return ceiling.RefuseLocal("the package that a project has installed")
	}
	return ceiling.RefuseCommand(command, variables)
}
