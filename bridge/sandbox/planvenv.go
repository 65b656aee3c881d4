package sandbox

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// venvOf returns the virtual environment that a program is in, or "".
func venvOf(program string) string {
	if venv := filepath.Dir(filepath.Dir(program)); filepath.IsAbs(program) && peek.Exists(filepath.Join(venv, "pyvenv.cfg")) {
		return venv
	}
	return ""
}

// planVenvCopy plans Python in a copy of a virtual environment, since a container cannot use one made for the host.
func (s *site) planVenvCopy(ctx context.Context, p *plan, view *policy.View, venv string) error {
	source, err := s.readVenv(p, view, venv)
	if err == nil {
		err = s.planEnvironment(ctx, p, source)
	}
	p.argv = []string{"python"}
	return err
}

// readVenv lists a virtual environment for a copy, and has Python import from where they are the packages that
// were installed from a folder.
func (s *site) readVenv(p *plan, view *policy.View, venv string) (store.Source, error) {
	config, err := view.Code(s.Name, filepath.Join(venv, "pyvenv.cfg"))
	if err != nil {
		return store.Source{}, err
	}
	source, folders, err := store.ReadVenv(filepath.Dir(config))
	for _, folder := range s.showEditable(view, filepath.Dir(config), folders) {
		if src := filepath.Join(folder, "src"); peek.Exists(src) {
			folder = src
		}
		p.env["PYTHONPATH"] = strings.TrimPrefix(p.env["PYTHONPATH"]+":"+inside(folder), ":")
	}
	return source, err
}

// showEditable shows the projects that a virtual environment has installed in place, and returns those shown. A
// server that can write to its environment could list any folder there, so then only the project around it counts.
func (s *site) showEditable(view *policy.View, venv string, folders []string) (shown []string) {
	for _, folder := range folders {
		folder = peek.Resolved(folder)
		trusted := folder == filepath.Dir(venv) || !view.Writes(venv)
		if view.Shows(folder) || trusted && view.CodeFolder(s.Name, folder) == nil {
			shown = append(shown, folder)
		}
	}
	return shown
}

// showUserSite shows what `pip install --user` has put in the user's home.
func (s *site) showUserSite(p *plan, view *policy.View) {
	base := filepath.Join(peek.Resolved(s.machine.Dir.Home), ".local")
	folders, _ := fs.Glob(os.DirFS(base), "lib/python3*/site-packages")
	for _, folder := range folders {
		if view.CodeFolder(s.Name, filepath.Join(base, folder)) == nil {
			p.env["PYTHONUSERBASE"] = base
		}
	}
}
