package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// planProgram plans a program of the host. A container takes interpreters and system programs from its image.
func (s *site) planProgram(ctx context.Context, p *plan, view *policy.View) error {
	shape := s.entry.Shape
	bare := !strings.ContainsAny(shape.Program, `/\`)
	path, err := s.locate(ctx, shape.Program)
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
	if name := shebang(path); name != "" && s.isNative() {
		interpreter, err := s.locate(ctx, name)
		if err == nil {
			_, err = s.showProgram(p, view, interpreter)
		}
		return err
	}
	return nil
}

func systemProgram(path string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, filepath.Dir(path))
}

// locate finds a program as the client would have.
func (s *site) locate(ctx context.Context, program string) (string, error) {
	folders := slices.Concat(filepath.SplitList(s.entry.Env["PATH"]), s.machine.pathFolders(), filepath.SplitList(systemPath))
	switch {
	case program == "node" && s.isNative():
		return s.machine.node(ctx)
	case strings.ContainsAny(program, `/\`):
		program = s.onHost(program)
		folders = []string{filepath.Dir(program)}
	}
	if path := findProgram(filepath.Base(program), folders); path != "" {
		return path, nil
	}
	return "", hint.With(fmt.Errorf("there is no program %s", program), "install it, or give its full path in the entry")
}

// showProgram shows a program and what it needs around it, and returns the path to run it by.
func (s *site) showProgram(p *plan, view *policy.View, path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	// A virtual environment is known only by the path that Python was started by.
	if venv := filepath.Dir(filepath.Dir(path)); exists(filepath.Join(venv, "pyvenv.cfg")) {
		config, err := view.Code(s.Name, filepath.Join(venv, "pyvenv.cfg"))
		if err != nil {
			return "", err
		}
		path = filepath.Join(filepath.Dir(config), "bin", filepath.Base(path))
		p.path = append(p.path, filepath.Dir(path))
	} else if !systemProgram(path) || !strings.HasPrefix(resolved, "/usr/") {
		path = resolved
	}
	if s.isNative() && strings.HasPrefix(resolved, "/usr/") && !strings.HasPrefix(resolved, "/usr/src/") {
		return path, nil
	}
	if (launch.Shape{Kind: launch.Host, Program: resolved}).Interpreter() != "" {
		mounts, err := s.rules.Runtime(resolved)
		p.addRuntime(resolved, mounts)
		return path, err
	}
	_, err = view.Code(s.Name, resolved)
	return path, err
}

func (p *plan) addRuntime(program string, paths []string) {
	p.path = append(p.path, filepath.Dir(program))
	for _, path := range paths {
		p.mounts = append(p.mounts, wire.Mount{Source: path, Path: path, ReadOnly: true})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// shebang returns the interpreter that a script names, or "".
func shebang(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	rest, ok := strings.CutPrefix(line, "#!")
	for _, word := range strings.Fields(rest) {
		if ok && filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") {
			return word
		}
	}
	return ""
}
