package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
)

// Code shows the server its own code, read-only: the file, and the package or project around it. It returns
// the file's resolved path.
func (v *View) Code(name, file string) (string, error) {
	file = resolve(file)
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if v.rules.userAllowed(v.policy, file) {
		return file, nil
	}
	if err := v.refuseCode(file, info); err != nil {
		return "", Refusal{"--path", file + ":ro", err}.Err(name)
	}
	if info.IsDir() && (v.rules.shallowAppData(file) || !isProgram(file)) {
		return "", Refusal{"--path", file + ":ro", errors.New("it is a folder that may hold more than a program")}.Err(name)
	}
	root := file
	if dir := packageRoot(file, v.rules.home); dir != "" {
		if info, err := os.Stat(dir); err == nil && v.refuseCode(dir, info) == nil && !v.rules.shallowAppData(dir) {
			root = dir
		} else if v.rules.shallowAppData(dir) && v.rules.sensitive(dir) == nil && !v.Shows(dir) {
			v.Refused = append(v.Refused, Refusal{"--path", dir + ":ro", errors.New("the server's code is in it, but it may hold more than that")})
		}
	}
	// Code in a folder that the entry names stays writable only if it is all of that folder.
	v.share(root, root, true)
	if !slices.ContainsFunc(v.mounts, func(m Mount) bool { return m.Source == file && !m.ReadOnly }) {
		v.share(file, file, true)
	}
	v.showModules(file, root)
	return file, nil
}

// CodeFolder shows the server a whole folder of its own code, read-only.
func (v *View) CodeFolder(name, dir string) error {
	dir = resolve(dir)
	info, err := os.Stat(dir)
	if err != nil || v.rules.userAllowed(v.policy, dir) {
		return err
	}
	if err = v.refuseCode(dir, info); err == nil && (v.rules.shallowAppData(dir) || samePath(dir, v.rules.home)) {
		err = errors.New("it holds more than one program")
	}
	if err != nil {
		return Refusal{"--path", dir + ":ro", err}.Err(name)
	}
	v.share(dir, dir, true)
	return nil
}

// SeeksProject reports whether `uv run` may look for a project from the shape's folder. A migrated entry that names no
// folder and no script must not get whichever project its client was started in.
func (p *Policy) SeeksProject(shape launch.Shape) bool {
	unnamed := shape.Python.Unplaced && shape.Script+shape.Dir+p.Dir+p.Project == ""
	return !shape.Python.NoProject && (!unnamed || p.Config == "")
}

// Hides reports whether a resolved path is kept from the server even inside a share.
func (v *View) Hides(path string) bool {
	return withinAny(path, v.policy.DeniedPaths) || withinAny(path, v.rules.ours)
}

// Writes reports whether the server can change a resolved path, or something in it.
func (v *View) Writes(path string) bool {
	return slices.ContainsFunc(v.mounts, func(m Mount) bool { return !m.ReadOnly && overlapsAny(path, []string{m.Source}) })
}

// refuseCode is laxer than refuse, because programs are installed in system folders and dot-folders.
func (v *View) refuseCode(path string, info os.FileInfo) error {
	if err := v.rules.forbid(path); err != nil {
		return err
	}
	if err := v.rules.sensitive(path); err != nil {
		return err
	}
	installed := withinAny(path, []string{"/usr", "/bin", "/sbin", "/opt", "/nix/store", "/snap", "/home/linuxbrew"})
	switch {
	case !info.IsDir() && !info.Mode().IsRegular():
		return errors.New("it is a socket or a device")
	case !installed && !within(path, v.rules.home) && system(path, info.Mode()):
		return errors.New("it belongs to the system")
	case !installed && v.policy.Project != "" && !within(path, resolve(v.policy.Project)):
		return errors.New("a project's entry gets only paths in that project")
	}
	return nil
}

// shallowAppData reports whether dir is a whole dot-folder, or the like, rather than one program's folder in it.
func (r *Rules) shallowAppData(dir string) bool {
	return r.appData(dir) && (samePath(filepath.Dir(dir), r.home) || samePath(filepath.Dir(dir), filepath.Join(r.home, ".local")))
}

// CodeRoot returns the package or project around a program or a script, or else the file itself.
func (r *Rules) CodeRoot(file string) string {
	file = resolve(file)
	return cmp.Or(packageRoot(file, r.home), file)
}

// packageRoot returns the folder that a program needs around file: the outermost node_modules that holds it, or
// the nearest folder with a manifest. It is "" for a lone file, whose neighbours may be anything.
func packageRoot(file, home string) string {
	var root string
	for dir := file; filepath.Dir(dir) != dir && !within(home, dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "node_modules" {
			root = dir
		}
		if root == "" && holdsFile(dir, "package.json", "node_modules", "pyproject.toml", "requirements.txt", "pyvenv.cfg") {
			root = dir
		}
	}
	return root
}

// Runtime returns what an interpreter of the host needs beside the system's files, to be shown read-only. That
// is its bin and lib folders if it has a prefix of its own, as under nvm, pyenv or Homebrew.
func (r *Rules) Runtime(program string) ([]string, error) {
	if strings.HasPrefix(program, "/usr/") || strings.HasPrefix(program, "/nix/store/") {
		return nil, nil
	}
	if err := cmp.Or(r.forbid(program), r.sensitive(program)); err != nil {
		return nil, fmt.Errorf("%s cannot be run: %w", program, err)
	}
	prefix := filepath.Dir(filepath.Dir(program))
	folders := []string{"bin", "lib", "lib64", "include", "ssl"}
	if brew, _, ok := strings.Cut(program, "/Cellar/"); ok {
		prefix, folders = brew, []string{"Cellar", "lib", "opt", "bin"}
	}
	if filepath.Base(filepath.Dir(program)) != "bin" || within(r.home, prefix) || samePath(prefix, filepath.Join(r.home, ".local")) {
		folders = []string{"lib/node_modules/npm"}
	}
	paths := []string{program}
	for _, folder := range folders {
		path := filepath.Join(prefix, folder)
		if _, err := os.Stat(path); err == nil && resolve(path) == path && cmp.Or(r.forbid(path), r.sensitive(path)) == nil {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
