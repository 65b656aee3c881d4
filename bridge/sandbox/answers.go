package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// Answers names everything on this machine that the server's opening and lists can depend on. It is "" for a
// server that must not start asleep, or whose code cannot be told apart from its next version.
func (r *Recipe) Answers() string {
	if r.Name == "" || r.policy.NeverSleeps() {
		return ""
	}
	view, err := r.rules.View(r.Name, r.policy, r.entry)
	if err != nil {
		return ""
	}
	code, ok := r.codeVersion()
	env, err := r.variables(view)
	if !ok || err != nil {
		return ""
	}
	s := r.machine.Settings
	runtime := fmt.Sprint(s.Images, s.Digests, s.Runtime, s.Node)
	return fmt.Sprintf("%q %q %q %q %+v %+v", code, r.run.Command, env, runtime, *r.policy, view.Mounts())
}

func (r *Recipe) codeVersion() (versions []string, ok bool) {
	shape, here := r.entry.Shape, &site{Recipe: r}
	var local []string
	switch {
	case shape.Kind == launch.NPM, shape.Kind == launch.PyPI:
		version := store.Store{State: r.machine.Dir, Shape: shape}.Pinned()
		if versions = []string{version}; version == "" {
			return nil, false
		}
	case shape.Kind == launch.Project:
		local = []string{here.onHost(shape.Program)}
	case shape.Kind == launch.Host && shape.Interpreter() == "":
		program := here.onHost(shape.Program)
		if !strings.ContainsAny(shape.Program, `/\`) {
			program = machine.FindProgram(shape.Program, r.machine.PathFolders())
		}
		local = []string{program, r.rules.CodeRoot(program)}
	case shape.Kind == launch.Host && shape.Script == "", shape.Kind == launch.Image: // only the engine knows what a tag stands for
		return nil, false
	}
	if shape.Script != "" {
		local = append(local, here.scriptPath(), r.rules.CodeRoot(here.scriptPath()))
	}
	for _, path := range local {
		stamps, ok := stampTree(path)
		if versions = append(versions, stamps...); !ok {
			return nil, false
		}
	}
	return versions, true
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
