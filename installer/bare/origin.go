package bare

import (
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients"
)

// byHand reports whether a person, and no client, started p. Its parent may be nil.
func byHand(p, parent *process) bool {
	if p.details().terminal {
		return true
	}
	if parent == nil || !isShell(parent) {
		return false
	}
	// A shell that was given neither a script nor a command reads them from its user.
	return parent.details().terminal || !slices.ContainsFunc(parent.argv[1:], func(word string) bool {
		return !slices.Contains([]string{"-i", "-l", "-il", "--login", "-nologo"}, strings.ToLower(word))
	})
}

func isShell(p *process) bool {
	if len(p.argv) == 0 {
		return false
	}
	name := launch.ProgramName(strings.TrimPrefix(p.argv[0], "-")) // a login shell's starts with a dash
	return interpreter(name) == "shell" || slices.Contains([]string{"fish", "nu", "ksh", "tcsh", "cmd", "powershell", "pwsh"}, name)
}

// clientOf returns the id of the client that started a process, or "". Direct says that no shell stands between them, as
// one does for the commands that a client runs for its model.
func clientOf(ancestors []*process) (id string, direct bool) {
	// Claude Desktop on macOS starts its servers through a helper of this name.
	ancestors = slices.DeleteFunc(slices.Clone(ancestors), func(p *process) bool { return len(p.argv) > 0 && filepath.Base(p.argv[0]) == "disclaimer" })
	// What lies beyond the first other program is not asked: a client may have been started from another's terminal.
	i := slices.IndexFunc(ancestors, func(p *process) bool { return !isShell(p) })
	if i < 0 || len(ancestors[i].argv) == 0 {
		return "", false
	}
	return clientCalled(ancestors[i].argv), i == 0
}

func clientCalled(argv []string) string {
	program, _, _ := strings.Cut(argv[0], " --") // Electron joins its words
	if i := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 && interpreter(program) != "" {
		program = argv[i+1]
	}
	name, _, _ := strings.Cut(launch.ProgramName(program), " helper")
	switch name = strings.ReplaceAll(strings.TrimSuffix(name, ".js"), " ", "-"); name {
	case "claude":
		if strings.Contains(program, "Claude") && !strings.Contains(program, "claude-code") { // the app's folder or name
			return "claude-desktop"
		}
		return "claude-code"
	case "code", "code-insiders", "codium":
		return "vscode"
	case "zed-editor":
		return "zed"
	}
	if _, err := clients.ByID(name); err != nil {
		return ""
	}
	return name
}
