package plan

import (
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// venvOf returns the virtual environment that a program is in, or "".
func venvOf(program string) string {
	if venv := filepath.Dir(filepath.Dir(program)); filepath.IsAbs(program) && peek.Exists(filepath.Join(venv, "pyvenv.cfg")) {
		return venv
	}
	return ""
}

// addVenvCopy adds Python in a copy of a virtual environment, since a container cannot use one made for the host.
func (p *Plan) addVenvCopy(in *Inputs, venv string) error {
	source, err := p.readVenv(in, venv)
	if err == nil {
		err = p.addEnvironment(in, source)
	}
	p.Argv = []string{"python"}
	return err
}

// readVenv lists a virtual environment for a copy, and has Python import from where they are the packages that
// were installed from a folder.
func (p *Plan) readVenv(in *Inputs, venv string) (store.Source, error) {
	config, err := in.view.Code(in.Run.Name, filepath.Join(venv, "pyvenv.cfg"))
	if err != nil {
		return store.Source{}, err
	}
	source, folders, err := store.ReadVenv(filepath.Dir(config))
	for _, folder := range in.showEditable(filepath.Dir(config), folders) {
		if src := filepath.Join(folder, "src"); peek.Exists(src) {
			folder = src
		}
		p.Env["PYTHONPATH"] = strings.TrimPrefix(p.Env["PYTHONPATH"]+":"+Inside(folder), ":")
	}
	return source, err
}

// showEditable shows the projects that a virtual environment has installed in place, and returns those shown. A
// server that can write to its environment could list any folder there, so then only the project around it counts.
func (in *Inputs) showEditable(venv string, folders []string) (shown []string) {
	for _, folder := range folders {
		folder = peek.Resolved(folder)
		trusted := folder == filepath.Dir(venv) || !in.view.Writes(venv)
		if in.view.Shows(folder) || trusted && in.view.CodeFolder(in.Run.Name, folder) == nil {
			shown = append(shown, folder)
		}
	}
	return shown
}

// showUserSite shows what `pip install --user` has put in the user's home.
func (p *Plan) showUserSite(in *Inputs) {
	base := filepath.Join(peek.Resolved(in.Machine.Dir.Home), ".local")
	for _, folder := range peek.Glob(base, "lib/python3*/site-packages") {
		if in.view.CodeFolder(in.Run.Name, folder) == nil {
			p.Env["PYTHONUSERBASE"] = base
		}
	}
}

// showPythonCode shows the module of `python -m` if it is in the working directory that the entry names, and what a
// lone script imports.
func (p *Plan) showPythonCode(in *Inputs) {
	command := in.Invocation.Command
	top, _, _ := strings.Cut(command.Module(), ".")
	dir := peek.Resolved(in.onHost(command.Dir))
	if top != "" && command.Dir != "" && !in.view.Shows(dir) && in.showImport(dir, top, map[string]bool{}) {
		p.Dir = Inside(dir)
	}
	if command.Script == "" {
		return
	}
	if script, err := in.showScript(); err == nil && !in.view.Shows(filepath.Dir(script)) {
		in.showImports(filepath.Dir(script), script, map[string]bool{})
	}
}

var pythonImport = lazy.Regexp(`(?m)^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+(\w+(?:[ \t]*,[ \t]*\w+)*))`)

// showImports shows the modules beside a lone script that it imports, and none of its other neighbours.
func (in *Inputs) showImports(dir, script string, seen map[string]bool) {
	for _, m := range pythonImport().FindAllStringSubmatch(peek.Head(script, 1<<20), -1) {
		for name := range strings.SplitSeq(m[1]+m[2], ",") {
			in.showImport(dir, strings.TrimSpace(name), seen)
		}
	}
}

func (in *Inputs) showImport(dir, name string, seen map[string]bool) bool {
	path := filepath.Join(dir, name)
	if seen[name] {
		return false
	}
	seen[name] = true
	if info, err := os.Lstat(path + ".py"); err == nil && info.Mode().IsRegular() {
		if _, err = in.view.Code(in.Run.Name, path+".py"); err == nil {
			in.showImports(dir, path+".py", seen)
		}
		return err == nil
	}
	isPackage := peek.Exists(filepath.Join(path, "__init__.py")) || peek.Exists(filepath.Join(path, "__main__.py"))
	return isPackage && peek.Resolved(path) == path && in.view.CodeFolder(in.Run.Name, path) == nil
}
