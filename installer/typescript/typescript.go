// Package typescript reads an entry of the TypeScript tool that is also called mcp-sandbox, and runs servers only on E2B.
package typescript

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/installer/executable"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// Entry is one of that tool's entries.
type Entry struct {
	Before  []string   // its command, up to the server's own
	Written launch.Run // its flags in our terms
	Meant   launch.Run // the same, with the client's variables expanded
	Err     error
}

// Read returns nil for any other entry. meant is its command with the client's variables expanded, and ours tells our own
// program by its path.
func Read(written, meant, envKeys []string, ours func(program string) bool) *Entry {
	args, ok := argsOf(meant, envKeys, ours)
	if !ok {
		return nil
	}
	e := &Entry{}
	if e.Meant, e.Err = parse(args); e.Err == nil {
		e.Written, e.Err = parse(written[max(len(written)-len(args), 0):])
	}
	if e.Err != nil {
		e.Err = hint.With(fmt.Errorf("its arguments to the TypeScript mcp-sandbox cannot be converted: %w", e.Err), "correct them")
		return e
	}
	e.Before = written[:len(written)-len(e.Written.Command)]
	return e
}

func argsOf(command, envKeys []string, ours func(string) bool) (args []string, ok bool) {
	if parsed, err := launch.Parse(command, "linux"); err == nil && parsed.Kind == launch.NPM {
		return parsed.Args, launch.PackageName(parsed.Packages[0]) == executable.Name
	}
	if len(command) == 0 || launch.ProgramName(command[0]) != executable.Name || ours(command[0]) {
		return nil, false
	}
	// One that is installed globally has our name. Its folder gives it away, or else a key and none of our own flags.
	flags := command[:max(slices.Index(command, "--"), 0)]
	ourFlags := slices.ContainsFunc(flags, func(flag string) bool {
		return strings.HasPrefix(flag, "--name") || strings.HasPrefix(flag, "--backend")
	})
	target, _ := peek.Real(command[0])
	return command[1:], !ourFlags && (strings.Contains(filepath.ToSlash(target), "/node_modules/") || slices.Contains(envKeys, "E2B_API_KEY"))
}

// parse reads that tool's arguments. Its flags, which all take a value, may also come before "run".
func parse(args []string) (launch.Run, error) {
	at := 0
	for ; at < len(args) && strings.HasPrefix(args[at], "--") && args[at] != "--"; at++ {
		if !strings.Contains(args[at], "=") {
			at++
		}
	}
	if at >= len(args) || args[at] != "run" {
		return launch.Run{}, errors.New(`they have no "run"`)
	}
	r, err := launch.ParseRun(slices.Concat([]string{"run", "--backend", backend.E2B}, args[:at], args[at+1:]))
	return launch.Run{Backend: backend.E2B, Env: r.Env, Copies: r.Copies, Trace: r.Trace, TTL: r.TTL, Template: r.Template, Setup: r.Setup, Command: r.Command}, err
}
