package plan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/winpath"
)

// onHost makes absolute a path that is known to be one.
func (in *Inputs) onHost(path string) string {
	return cmp.Or(files.Absolute(path, in.Machine.Dir.Home, ""), filepath.Join(in.Invocation.Dir, path))
}

// scriptPath finds the script as its interpreter would. Node also tries an extension, and a folder's main file.
func (in *Inputs) scriptPath() string {
	path := in.onHost(in.Invocation.Command.Script)
	if _, err := os.Stat(path); err != nil && in.Invocation.Command.Interpreter() == "node" {
		if _, err := os.Stat(path + ".js"); err == nil {
			return path + ".js"
		}
	}
	return path
}

// locate finds a program as the client would have. A backend with the host's programs takes the Node.js that the settings name.
func (in *Inputs) locate(ctx context.Context, program string) (string, error) {
	if program == "node" && in.hostPrograms() {
		return in.Machine.NodeOf(ctx, in.Invocation.Command.Version)
	}
	return in.findProgram(program)
}

// findProgram looks on the entry's PATH and then on the user's, and through a version manager's shim.
func (in *Inputs) findProgram(program string) (string, error) {
	var folders []string
	if isPath(program) {
		program = in.onHost(program)
		folders = []string{filepath.Dir(program)}
	} else {
		folders = slices.Concat(filepath.SplitList(in.variables["PATH"]), in.Machine.GivenPathFolders(), in.Machine.ProgramFolders())
	}
	command := in.Invocation.Command
	path := in.Machine.Unshim(machine.FindProgram(filepath.Base(program), folders), in.onHost(command.Dir), command.Version)
	if path == "" {
		return "", hint.With(fmt.Errorf("there is no program %s", program), "install it, or give its full path in the entry")
	}
	return path, nil
}

func isPath(program string) bool { return strings.ContainsAny(program, `/\`) }

// Inside returns where a path of the host is in a sandbox. That is the same place, except that C:\a is /c/a.
func Inside(path string) string { return winpath.Inside(path) }

// hideDenied holds every mount of the plan, and of those that prepare it, against the machine policy. A view has done so
// for the shares, but interpreters, browsers and the system's files come from elsewhere.
func (p *Plan) hideDenied(in *Inputs) error {
	ceiling, plans := in.Policy.System, []*Plan{p, p.Setup}
	if len(ceiling.DeniedPaths()) == 0 {
		return nil
	}
	if err := ceiling.RefuseShown(p.Platform.System...); err != nil {
		return hint.With(err, "move the server with mcp-sandbox sandbox-all --backend %s", backend.Container)
	}
	if p.Install != nil {
		plans = append(plans, p.Install.Sandbox)
	}
	if p.Build != nil {
		plans = append(plans, p.Build.Sandbox)
	}
	for _, each := range slices.DeleteFunc(plans, func(each *Plan) bool { return each == nil }) {
		for i, m := range each.Mounts {
			if m.Source == "" || m.Hidden || files.WithinAny(m.Source, in.Rules.Ours) {
				continue
			}
			if why := ceiling.RefusePath(m.Source); why != nil {
				return fmt.Errorf("the server needs %s: %w", m.Source, why)
			}
			if source := files.Resolve(m.Source); files.IsFolder(source) {
				each.Mounts[i].Rules.Hidden = glob.New(slices.Concat(m.Rules.Hidden, ceiling.DeniedIn(source))...)
			}
		}
	}
	return nil
}
