package clients

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Process is what a client would start for an entry.
type Process struct {
	Command []string
	Env     map[string]string
	Dir     string // empty unless the entry names one
}

// Lacks says what only the running client could fill in, or returns "".
func (p Process) Lacks() string {
	text := strings.Join(slices.AppendSeq(append([]string{p.Dir}, p.Command...), maps.Values(p.Env)), " ")
	switch {
	case strings.Contains(text, "${workspaceFolder"), strings.Contains(text, "${CLAUDE_PROJECT_DIR}"):
		return "an open project"
	case strings.Contains(text, "${input:"), strings.Contains(text, "${command:"), strings.Contains(text, "${config:"):
		return "a value from the editor"
	}
	return ""
}

// Expand returns the process for command, an entry's own or a part of it, with the client's variables replaced.
func (f *File) Expand(s System, e *Entry, command []string) Process {
	p := Process{Command: slices.Clone(command), Env: map[string]string{}, Dir: f.expand(s, e.Cwd, false)}
	for i, word := range p.Command {
		p.Command[i] = f.expand(s, word, true)
	}
	for _, key := range e.Passed {
		if p.Env[key] = ""; s.Getenv != nil {
			p.Env[key] = s.Getenv(key)
		}
	}
	for key, value := range e.Env {
		p.Env[key] = f.expand(s, value, false)
	}
	if p.Dir != "" && !filepath.IsAbs(p.Dir) && f.Project != "" {
		p.Dir = filepath.Join(f.Project, p.Dir)
	}
	return p
}

// Foresee is Expand for what holds at every launch: a variable of the client's environment stays as it is written,
// and one that is handed on has no value.
func (f *File) Foresee(s System, e *Entry, command []string) Process {
	s.Getenv = nil
	return f.Expand(s, e, command)
}

func (f *File) expand(s System, value string, word bool) string {
	if f.Client.expand == nil {
		return value
	}
	return f.Client.expand(s, f.Project, value, word)
}

// readEnvFile adds the variables of the entry's env file beneath its own.
func (f *finder) readEnvFile(file *File, e *Entry) {
	if e.envFile == "" {
		return
	}
	path := file.expand(f.System, e.envFile, true)
	if !filepath.IsAbs(path) {
		base := file.Project
		if base == "" {
			base = filepath.Dir(file.Path)
		}
		path = filepath.Join(base, path)
	}
	f.WatchFiles = append(f.WatchFiles, path)
	raw, err := readBounded(path)
	if err != nil {
		file.warn(e.value, "the env file of %q, %s: %v", e.Name, path, cause(err))
		return
	}
	variables, err := godotenv.Parse(transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		// The parser's own message quotes the file, secrets and all.
		file.warn(e.value, "the env file of %q, %s: not lines of KEY=VALUE", e.Name, path)
		return
	}
	delete(variables, "")
	maps.Copy(variables, e.Env)
	e.Env = variables
}
