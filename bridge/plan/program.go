package plan

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/peek"
)

// addProgram adds a program of the host. A container takes interpreters and system programs from its image.
func (p *Plan) addProgram(ctx context.Context, in *Inputs) error {
	command := in.Invocation.Command
	bare := !isPath(command.Program)
	path, err := in.locate(ctx, command.Program)
	if venv := venvOf(path); venv != "" && !in.hostPrograms() && command.Interpreter() == "python" {
		return p.addVenvCopy(in, venv)
	}
	if !in.hostPrograms() && (command.Interpreter() != "" || bare && err != nil || systemProgram(path)) {
		p.Argv = []string{command.Program}
		if command.Interpreter() == "node" {
			p.Argv[0] = "node"
		} else if !bare && command.Interpreter() != "" {
			p.Argv[0] = filepath.Base(command.Program)
		}
		return nil
	}
	if err != nil {
		return err
	}
	p.Argv, err = p.showRunnable(ctx, in, path)
	return err
}

// showRunnable shows a program and the interpreter that it names, and returns how to run it.
func (p *Plan) showRunnable(ctx context.Context, in *Inputs, path string) (argv []string, err error) {
	if path, err = p.showProgram(in, path); err != nil {
		return nil, err
	}
	name := shebang(path)
	if name == "" || !in.hostPrograms() {
		return []string{path}, nil
	}
	interpreter, err := in.locate(ctx, name)
	if err == nil {
		interpreter, err = p.showProgram(in, interpreter)
	}
	if isPath(name) && name != interpreter && !systemProgram(name) {
		return []string{interpreter, path}, err // the script names it by a link that is not in there
	}
	return []string{path}, err
}

func systemProgram(path string) bool {
	return slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, filepath.Dir(path))
}

// showProgram shows a program and what it needs around it, and returns the path to run it by.
func (p *Plan) showProgram(in *Inputs, path string) (string, error) {
	resolved, err := peek.Real(path)
	if err != nil {
		return "", err
	}
	// A virtual environment is known only by the path that Python was started by.
	if venv := venvOf(path); venv != "" {
		config, err := in.view.Code(in.Run.Name, filepath.Join(venv, "pyvenv.cfg"))
		if err != nil {
			return "", err
		}
		path = filepath.Join(filepath.Dir(config), "bin", filepath.Base(path))
		p.Path = append(p.Path, filepath.Dir(path))
		_, folders, _ := store.ReadVenv(filepath.Dir(config))
		in.showEditable(filepath.Dir(config), folders)
		defer p.showLinkedInterpreter(path, resolved)
	} else {
		if interpreterOf(resolved) == "python" {
			p.showUserSite(in)
		}
		if !systemProgram(path) || !strings.HasPrefix(resolved, "/usr/") {
			path = resolved
		}
	}
	if in.hostPrograms() && strings.HasPrefix(resolved, "/usr/") && !strings.HasPrefix(resolved, "/usr/src/") {
		return path, nil
	}
	if interpreterOf(resolved) != "" {
		return path, p.showInterpreter(in, resolved)
	}
	_, err = in.view.Code(in.Run.Name, resolved)
	return path, err
}

func interpreterOf(program string) string {
	return launch.Command{Kind: launch.Host, Program: program}.Interpreter()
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

// showInterpreter shows an interpreter or an installer of the host, with its libraries.
func (p *Plan) showInterpreter(in *Inputs, program string) error {
	paths, err := in.Rules.Interpreter(program)
	p.Path = append(slices.Clone(p.Path), filepath.Dir(program))
	p.Mounts = slices.Clone(p.Mounts)
	for _, path := range paths {
		p.Mounts = append(p.Mounts, policy.Mount{Source: path, Path: path, ReadOnly: true})
	}
	return err
}

// showLinkedInterpreter shows an interpreter also where a virtual environment links to it, if that is by way of a linked
// folder. uv and Homebrew do so, to let an environment outlive an upgrade.
func (p *Plan) showLinkedInterpreter(link, program string) {
	for range 8 {
		target, err := os.Readlink(link)
		if err != nil {
			return
		}
		if link = filepath.Join(filepath.Dir(link), target); filepath.IsAbs(target) {
			link = target
		}
		prefix, real := filepath.Dir(filepath.Dir(link)), filepath.Dir(filepath.Dir(program))
		if prefix == real || peek.Resolved(prefix) != real {
			continue
		}
		for _, m := range p.Mounts {
			if rest, ok := strings.CutPrefix(m.Path, real+"/"); ok && !strings.Contains(real, "/Cellar/") {
				p.Mounts = append(p.Mounts, policy.Mount{Source: m.Source, Path: filepath.Join(prefix, rest), ReadOnly: true})
			}
		}
		return
	}
}
