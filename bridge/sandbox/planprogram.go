package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// planProgram plans a program of the host. A container takes interpreters and system programs from its image.
func (s *site) planProgram(ctx context.Context, p *plan, view *policy.View) error {
	shape := s.entry.Shape
	bare := !isPath(shape.Program)
	path, err := s.locate(ctx, shape.Program)
	if venv := venvOf(path); venv != "" && !s.isNative() && shape.Interpreter() == "python" {
		return s.planVenvCopy(ctx, p, view, venv)
	}
	if !s.isNative() && (shape.Interpreter() != "" || bare && err != nil || systemProgram(path)) {
		p.argv = []string{shape.Program}
		if shape.Interpreter() == "node" {
			p.argv[0] = "node"
		} else if !bare && shape.Interpreter() != "" {
			p.argv[0] = filepath.Base(shape.Program)
		}
		return nil
	}
	if err != nil {
		return err
	}
	if path, err = s.showProgram(p, view, path); err != nil {
		return err
	}
	p.argv = []string{path}
	name := shebang(path)
	if name == "" || !s.isNative() {
		return nil
	}
	interpreter, err := s.locate(ctx, name)
	if err == nil {
		interpreter, err = s.showProgram(p, view, interpreter)
	}
	if isPath(name) && name != interpreter && !systemProgram(name) {
		p.argv = []string{interpreter, path} // the script names it by a link that is not in there
	}
	return err
}

func systemProgram(path string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, filepath.Dir(path))
}

// showProgram shows a program and what it needs around it, and returns the path to run it by.
func (s *site) showProgram(p *plan, view *policy.View, path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	// A virtual environment is known only by the path that Python was started by.
	if venv := venvOf(path); venv != "" {
		config, err := view.Code(s.Name, filepath.Join(venv, "pyvenv.cfg"))
		if err != nil {
			return "", err
		}
		path = filepath.Join(filepath.Dir(config), "bin", filepath.Base(path))
		p.path = append(p.path, filepath.Dir(path))
		_, folders, _ := store.ReadVenv(filepath.Dir(config))
		s.showEditable(view, filepath.Dir(config), folders)
		defer s.showLinkedRuntime(p, path, resolved)
	} else {
		if interpreterOf(resolved) == "python" {
			s.showUserSite(p, view)
		}
		if !systemProgram(path) || !strings.HasPrefix(resolved, "/usr/") {
			path = resolved
		}
	}
	if s.isNative() && strings.HasPrefix(resolved, "/usr/") && !strings.HasPrefix(resolved, "/usr/src/") {
		return path, nil
	}
	if interpreterOf(resolved) != "" {
		return path, s.showRuntime(p, resolved)
	}
	_, err = view.Code(s.Name, resolved)
	return path, err
}

func interpreterOf(program string) string {
	return launch.Shape{Kind: launch.Host, Program: program}.Interpreter()
}

// shebang returns the interpreter that a script names, or "".
func shebang(path string) string {
	line, _, _ := strings.Cut(peek.Head(path, 256), "\n")
	rest, ok := strings.CutPrefix(line, "#!")
	if !ok {
		return ""
	}
	for _, word := range strings.Fields(rest) {
		if filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			return word
		}
	}
	return ""
}
