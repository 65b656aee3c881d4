package policy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
)

// Code shows the server its own code, read-only: the file, and the package or project around it. It returns
// the file's resolved path.
func (v *View) Code(name, file string) (string, error) {
	file = files.Resolve(file)
	info, err := os.Stat(file)
	if err != nil {
		return "", err
	}
	if why := v.policy.System.RefusePath(file); why != nil {
		return "", Refusal{"", file, why}.Err(name)
	}
	if userAllowed(v.rules, v.policy, file) || v.policy.Plugin.Holds(file) {
		return file, nil
	}
	if err := v.refuseCode(file, info); err != nil {
		return "", Refusal{"--path", file + ":ro", err}.Err(name)
	}
	if info.IsDir() && (v.rules.HoldsSettings(file) || !isProgram(file)) {
		return "", Refusal{"--path", file + ":ro", errors.New("it is a folder that may hold more than a program")}.Err(name)
	}
	root := file
	if dir := files.PackageRoot(file, v.rules.Home); dir != "" {
		if info, err := os.Stat(dir); err == nil && v.refuseCode(dir, info) == nil && !v.rules.HoldsSettings(dir) {
			root = dir
		} else if err == nil && v.rules.HoldsSettings(dir) && v.refuseCode(dir, info) == nil && !v.Shows(dir) && !v.showCodeIn(dir) {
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

// showCodeIn shows what is plainly code in a folder that may hold settings too, and reports whether that was all of it.
func (v *View) showCodeIn(dir string) (whole bool) {
	children, err := os.ReadDir(dir)
	whole = err == nil
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		switch {
		case child.IsDir() && slices.Contains([]string{"src", "lib", "dist", "build", "node_modules"}, child.Name()),
			child.Type().IsRegular() && (files.IsCode(path) || slices.Contains([]string{"package.json", "package-lock.json", "pyproject.toml"}, child.Name())):
			if v.rules.Sensitive(path) == nil {
				v.share(path, path, true)
			}
		default:
			whole = false
		}
	}
	return whole
}

// CodeFolder shows the server a whole folder of its own code, read-only.
func (v *View) CodeFolder(name, dir string) error {
	dir = files.Resolve(dir)
	if why := v.policy.System.RefusePath(dir); why != nil {
		return Refusal{"", dir, why}.Err(name)
	}
	info, err := os.Stat(dir)
	if err != nil || userAllowed(v.rules, v.policy, dir) || v.policy.Plugin.Holds(dir) {
		return err
	}
	if err = v.refuseCode(dir, info); err == nil && (v.rules.ShallowAppData(dir) || files.SamePath(dir, v.rules.Home)) {
		err = errors.New("it holds more than one program")
	}
	if err != nil {
		return Refusal{"--path", dir + ":ro", err}.Err(name)
	}
	v.share(dir, dir, true)
	return nil
}

// SeeksProject reports whether `uv run` may look for a project from the command's folder. A sandboxed entry that names no
// folder and no script must not get whichever project its client was started in.
func (p *Policy) SeeksProject(command launch.Command) bool {
	unnamed := command.Python.Unplaced && command.Script+command.Dir+p.Dir+p.Project == ""
	return !command.Python.NoProject && (!unnamed || p.Config == "")
}

// Hides reports whether a resolved path is kept from the server even inside a share.
func (v *View) Hides(path string) bool {
	return v.policy.DeniesPath(path) || files.WithinAny(path, v.rules.Ours)
}

// Writes reports whether the server can change a resolved path, or something in it.
func (v *View) Writes(path string) bool {
	return slices.ContainsFunc(v.mounts, func(m Mount) bool { return !m.ReadOnly && files.OverlapsAny(path, []string{m.Source}) })
}

// refuseCode is laxer than refuse, because programs are installed in system folders and dot-folders.
func (v *View) refuseCode(path string, info os.FileInfo) error {
	if err := v.rules.Forbid(path); err != nil {
		return err
	}
	if err := v.rules.Sensitive(path); err != nil {
		return err
	}
	installed := files.WithinAny(path, []string{"/usr", "/bin", "/sbin", "/opt", "/nix/store", "/snap", "/home/linuxbrew"})
	switch {
	case !info.IsDir() && !info.Mode().IsRegular():
		return errors.New("it is a socket or a device")
	case !installed && !files.Within(path, v.rules.Home) && files.IsSystem(path, info.Mode()):
		return errors.New("it belongs to the system")
	case !installed && v.policy.refuseOutside(path) != nil:
		return v.policy.refuseOutside(path)
	case !info.IsDir() && v.rules.AppData(path) && !v.isModule(path):
		return v.rules.Refuse(path, info.Mode()) // which lets a program through
	}
	return nil
}

// isModule reports whether a file is part of a program whatever its name: it is in node_modules, or is Python beside
// Python that is shown already.
func (v *View) isModule(file string) bool {
	beside := func(m Mount) bool {
		return filepath.Dir(m.Source) == filepath.Dir(file) && filepath.Ext(m.Source) == ".py"
	}
	return slices.Contains(files.Components(file), "node_modules") || filepath.Ext(file) == ".py" && slices.ContainsFunc(v.mounts, beside)
}
