package installer

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/lazy"
)

// wrapper is a command that launches us, or seems to.
type wrapper struct {
	program string // with the client's variables expanded
	ours    bool
	run     launch.Run // as written
	err     error      // why the arguments are not a valid run
}

var notLetter = lazy.Regexp(`[^a-z]`)

// wrapperOf returns nil for a command that makes no claim to be sandboxed.
func (j *judge) wrapperOf(file *clients.File, command []string) *wrapper {
	if len(command) == 0 {
		return nil
	}
	w := &wrapper{program: file.Foresee(j.system, &clients.Entry{}, command[:1]).Command[0]}
	w.run, w.err = launch.ParseRun(command[1:])
	name := launch.ProgramName(w.program)
	runs := !errors.Is(w.err, launch.ErrNotRun)
	if name != programName && !runs {
		return nil
	}
	ours, known := j.ours[w.program]
	if !known {
		ours = j.installed(w.program, j.record)
		j.ours[w.program] = ours
	}
	w.ours = ours
	if ours || name == programName || strings.Contains(notLetter().ReplaceAllString(name, ""), "mcpsandb") ||
		w.err == nil && w.run.Name != "" && w.run.Client != "" {
		return w
	}
	return nil
}

// removable reports whether the wrapper is, or once was, ours. Another tool's is never taken off.
func (w *wrapper) removable() bool {
	return w != nil && (w.ours || launch.ProgramName(w.program) == programName) && len(w.run.Command) > 0
}

// fault says what is wrong with the wrapper itself, or returns "".
func (w *wrapper) fault() string {
	switch {
	case !w.ours:
		return w.foreign()
	case w.err != nil:
		return "its arguments to mcp-sandbox are wrong: " + w.err.Error()
	}
	return ""
}

// foreign says why the program is not our installed CLI.
func (w *wrapper) foreign() string {
	if !filepath.IsAbs(w.program) {
		return w.program + " is not a full path, so it could be any program"
	}
	if _, err := os.Stat(w.program); err != nil {
		return w.program + " does not exist"
	}
	return w.program + " is not the installed mcp-sandbox"
}
