package main

import (
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

// configPrinter writes about configs for people. All that it prints may be other people's text.
type configPrinter struct {
	screen.Screen
	out      io.Writer
	problems screen.Screen
	home     string
	bare     int // servers that still run outside a sandbox, which a verdict must not hide
}

func newConfigPrinter(cmd *cobra.Command, dir state.Dir) configPrinter {
	p := configPrinter{Screen: stdout(cmd), out: cmd.OutOrStdout(), problems: screen.New(cmd.ErrOrStderr()), home: dir.Home}
	if p.Terminal() && p.problems.Terminal() {
		p.problems = p.Screen // so that gaps fall in their places
	}
	return p
}

func (p configPrinter) json(v any) error {
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

func (p configPrinter) line(format string, args ...any) { p.Line(format, args...) }

func (p configPrinter) short(path string) string { return shortPath(p.home, path) }

func shortPath(home, path string) string {
	if rel, err := filepath.Rel(home, path); err == nil && filepath.IsLocal(rel) {
		return filepath.Join("~", rel)
	}
	return path
}

// trouble prints what is wrong with a file.
func (p configPrinter) trouble(f installer.Config) {
	say := func(s screen.Screen, text string) {
		if rest, ok := strings.CutPrefix(text, f.Path); ok && s.Terminal() {
			text = p.short(f.Path) + rest
		}
		if s.Terminal() {
			s.Gap()
		}
		s.Note(plain.Line(text))
	}
	for _, warning := range f.Warnings {
		say(p.problems.In(screen.Warn).Label("warning:", 0), warning)
	}
	if f.Error != "" {
		say(errorLabel(p.problems), f.Error)
	}
}

func (p configPrinter) nothingFound(looked []string) {
	const screenful = 40
	if len(looked) > screenful {
		p.Verdict(screen.Plain, "No MCP config was found in %d places. To list those of one client, add --client ID.", len(looked))
	} else {
		p.line("No MCP config was found. These were looked for:")
		for _, path := range looked {
			p.Indent(2).Copy(path)
		}
	}
	p.line("For a config in another place, add --config FILE.")
}

// where names an entry's client, and if that is not enough, its project or its file's scope.
func (p configPrinter) where(f *installer.FilePlan, s *installer.Step) string {
	switch {
	case s.Project != "":
		return f.Client + " " + p.short(s.Project)
	case f.Scope == clients.User:
		return f.Client
	}
	return f.Client + " " + string(f.Scope)
}

func statusTone(status installer.Status) screen.Tone {
	switch {
	case status.Flagged():
		return screen.Bad
	case status == installer.Sandboxed:
		return screen.Good
	}
	return screen.Plain
}

// clauses joins, as sentences, those of its parts that are not empty.
func clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ". ") + "."
}

// counted returns "1 server is" or "2 servers are" with the words that follow, and nothing for none.
func counted(n int, noun, one, many string) string {
	switch n {
	case 0:
		return ""
	case 1:
		many = one
	}
	return screen.Count(n, noun) + " " + many
}
