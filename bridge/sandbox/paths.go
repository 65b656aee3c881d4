package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
)

// onHost makes absolute a path that is known to be one.
func (r *Recipe) onHost(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(r.machine.Dir.Home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.entry.Dir, path)
}

// scriptPath finds the script as its interpreter would. Node also tries an extension, and a folder's main file.
func (r *Recipe) scriptPath() string {
	path := r.onHost(r.entry.Shape.Script)
	if _, err := os.Stat(path); err != nil && r.entry.Shape.Interpreter() == "node" {
		if _, err := os.Stat(path + ".js"); err == nil {
			return path + ".js"
		}
	}
	return path
}

// locate finds a program as the client would have. A native sandbox takes the Node.js that the settings name.
func (r *Recipe) locate(ctx context.Context, program string) (string, error) {
	if program == "node" && r.isNative() {
		return r.machine.NodeOf(ctx, r.entry.Shape.Version)
	}
	return r.findProgram(program)
}

// findProgram looks on the entry's PATH and then on the user's, and through a version manager's shim.
func (r *Recipe) findProgram(program string) (string, error) {
	var folders []string
	if isPath(program) {
		program = r.onHost(program)
		folders = []string{filepath.Dir(program)}
	} else {
		folders = slices.Concat(filepath.SplitList(r.inputs.variables["PATH"]), r.machine.PathFolders(), filepath.SplitList(machine.SystemPath))
	}
	shape := r.entry.Shape
	path := r.machine.Unshim(machine.FindProgram(filepath.Base(program), folders), r.onHost(shape.Dir), shape.Version)
	if path == "" {
		return "", hint.With(fmt.Errorf("there is no program %s", program), "install it, or give its full path in the entry")
	}
	return path, nil
}

func isPath(program string) bool { return strings.ContainsAny(program, `/\`) }

// inside returns where a path of the host is in a sandbox. That is the same place, except that C:\a is /c/a.
func inside(path string) string {
	volume := filepath.VolumeName(path)
	if volume == "" {
		return path
	}
	return "/" + strings.ToLower(strings.Trim(filepath.ToSlash(volume), "/:")) + filepath.ToSlash(path[len(volume):])
}
