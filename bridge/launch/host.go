package launch

import (
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/internal/lazy"
)

var pythonName = lazy.Regexp(`^(python[\d.]*|py)$`)

// Interpreter returns "node", "python" or "shell" if s runs through one of them, and otherwise "".
func (s Shape) Interpreter() string {
	switch name := ProgramName(s.Program); {
	case s.Kind == PyPI, s.Kind == Project:
		return "python"
	case s.Kind == NPM, name == "node", name == "nodejs":
		return "node"
	case pythonName().MatchString(name):
		return "python"
	case slices.Contains([]string{"sh", "bash", "dash", "zsh"}, name):
		return "shell"
	}
	return ""
}

func parseHost(argv []string, goos string) (Shape, error) {
	s := Shape{Kind: Host, Program: argv[0], Args: argv[1:]}
	switch s.Interpreter() {
	case "node":
		s.findScript([]string{"-e", "--eval", "-p", "--print"}, []string{"-r", "--require", "--import", "--loader", "--experimental-loader", "--env-file", "-C", "--conditions"})
		return s, nil
	case "python":
		s.findScript([]string{"-c", "-m"}, []string{"-X", "-W"})
	case "shell":
		s.findScript([]string{"-c", "-lc", "-ec", "-ic"}, []string{"-o"})
	}
	if s.Interpreter() == "python" && venvPython().MatchString(s.Program) || goos == "linux" && !macProgram().MatchString(s.Program) {
		return s, nil
	}
	return Shape{}, errForeign(s, goos)
}

var (
	// A virtual environment lists its packages, so its like can be made for Linux.
	venvPython = lazy.Regexp(`(?i)(env[^/\\]*|virtualenvs[/\\][^/\\]+)[/\\](bin|Scripts)[/\\][^/\\]+$`)
	macProgram = lazy.Regexp(`\.app/Contents/`)
)

// errForeign says why a program of this machine cannot run in a Linux sandbox.
func errForeign(s Shape, goos string) error {
	system, name := "macOS", ProgramName(s.Program)
	if goos == "windows" {
		system = "Windows"
	}
	switch program := strings.ToLower(s.Program); {
	case s.Interpreter() == "python":
		return fmt.Errorf("this Python's packages are installed for %s, and sandboxes run Linux; start it with `uv run`, or from a virtual environment", system)
	case s.Interpreter() == "shell", strings.HasSuffix(program, ".bat"), strings.HasSuffix(program, ".sh"):
		return fmt.Errorf("it is a script that starts programs of %s, and sandboxes run Linux; name the server's own command in the entry", system)
	}
	return fmt.Errorf("%s is a %s program, and sandboxes run Linux; if it has an npm or Python package or an image, name that in the entry", name, system)
}

// findScript splits an interpreter's arguments at its script. After an option in inline there is no script;
// an option in valued takes the next argument.
func (s *Shape) findScript(inline, valued []string) {
	for i := 0; i < len(s.Args); i++ {
		switch arg := s.Args[i]; {
		case slices.Contains(inline, arg):
			end := min(i+2, len(s.Args))
			s.Options, s.Args = s.Args[:end], s.Args[end:]
			return
		case slices.Contains(valued, arg):
			i++
		case !strings.HasPrefix(arg, "-"):
			s.Options, s.Script, s.Args = s.Args[:i], arg, s.Args[i+1:]
			return
		}
	}
}
