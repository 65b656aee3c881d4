package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// Answers names everything on this machine that the server's opening and lists can depend on. It is "" for a
// server that must not start asleep, or whose code cannot be told apart from its next version.
func (r *Recipe) Answers() string {
	if !r.maySleep() || r.inputs.err != nil {
		return ""
	}
	code, ok := r.codeVersion()
	if !ok {
		return ""
	}
	s := r.machine.Settings
	runtime := fmt.Sprint(s.Images, s.Digests, s.Runtime, s.Node)
	return fmt.Sprintf("%q %q %q %q %+v %+v", code, r.run.Command, r.inputs.variables, runtime, *r.policy, r.inputs.shares)
}

func (r *Recipe) maySleep() bool { return r.Name != "" && !r.policy.NeverSleeps() }

// codeVersion must look at the code that a start would run, so it finds that by the same means.
func (r *Recipe) codeVersion() (versions []string, ok bool) {
	shape := r.entry.Shape
	var local []string
	switch {
	case shape.Kind == launch.NPM, shape.Kind == launch.PyPI:
		version := r.pinned()
		if version == "" {
			return nil, false
		}
		versions = []string{version}
	case shape.Kind == launch.Project:
		local = []string{r.onHost(shape.Program)}
	case shape.Kind == launch.Host && shape.Interpreter() == "":
		program, err := r.findProgram(shape.Program)
		if err != nil {
			return nil, false
		}
		local = []string{program, r.rules.CodeRoot(program)}
	case shape.Kind == launch.Host && shape.Script == "", shape.Kind == launch.Image: // only the engine knows what a tag stands for
		return nil, false
	}
	if shape.Script != "" {
		script := r.scriptPath()
		local = append(local, script, r.rules.CodeRoot(script))
	}
	for _, path := range local {
		stamps, ok := stampTree(path)
		if !ok {
			return nil, false
		}
		versions = append(versions, stamps...)
	}
	return versions, true
}

// pinned returns the versions that the server's packages stay on, or "" if no pin alone decides what runs.
func (r *Recipe) pinned() string {
	shape := withInstallVariables(r.entry.Shape, r.inputs.variables)
	if len(shape.Python.Requirements) > 0 {
		return ""
	}
	if shape.Kind == launch.NPM {
		script, installed, err := r.localPackage()
		if script != "" || err != nil {
			return ""
		}
		shape = installed
	}
	return store.Store{State: r.machine.Dir, Shape: shape}.Pinned()
}

// mostStamped keeps a launch from walking a large project.
const mostStamped = 2000

// stampTree returns what changes when any code below root does. Installed dependencies and hidden folders count as
// one file each.
func stampTree(root string) (stamps []string, ok bool) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, false
	}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || len(stamps) > mostStamped {
			return fs.ErrInvalid
		}
		if name := entry.Name(); name == ".git" || name == "__pycache__" {
			if entry.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		stamps = append(stamps, peek.Fingerprint(path, info))
		if entry.IsDir() && (slices.Contains([]string{"node_modules", "venv", "target"}, entry.Name()) || path != root && entry.Name()[0] == '.') {
			return filepath.SkipDir
		}
		return nil
	})
	return stamps, err == nil
}
