package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
)

func newScan() *cobra.Command {
	var (
		sel           installer.Selection
		asJSON, check bool
	)
	cmd := &cobra.Command{
		Use:     "scan",
		Short:   "List the servers in your clients' configs, and whether each is sandboxed",
		Example: "  mcp-sandbox scan\n  mcp-sandbox scan --check --config .cursor/mcp.json",
		Args:    cobra.NoArgs,
		RunE: onConfigs(&sel, func(_ *cobra.Command, in *installer.Installer, p configPrinter) error {
			found, err := in.Scan(sel)
			if err != nil {
				return err
			}
			if !asJSON {
				p.scan(found, selectionFlags(sel))
			} else if err := p.json(found); err != nil {
				return err
			}
			return exitUnless(!check || found.Clean())
		}),
	}
	bindSelection(cmd, &sel)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&check, "check", false, "exit with 1 if a server is unsandboxed or suspect, or a file cannot be read")
	return cmd
}

// scan prints a scan that was narrowed by flags. A terminal gets the verdict and what needs doing before the list.
func (p configPrinter) scan(found *installer.Report, flags string) {
	unread, fixable := 0, 0
	apart := map[*installer.Server]installer.Fix{} // on a terminal, the servers that plain sandbox-all does not mend
	for _, f := range found.Files {
		if f.Error != "" {
			unread++
		}
		for _, s := range f.Servers {
			switch {
			case !s.Status.Flagged():
			case p.Terminal() && found.Fix(s).Does != installer.Sandboxes:
				apart[s] = found.Fix(s)
			case s.Fixable:
				fixable++
			}
		}
	}
	next := func() {
		if p.Gap(); fixable > 0 {
			p.Label("Next:", 0).Next("mcp-sandbox sandbox-all" + flags)
		}
	}
	if len(found.Files) == 0 {
		p.nothingFound(found.Looked)
	} else if p.Terminal() {
		p.Verdict(scanTone(found), "%s", scanVerdict(found.Totals(), unread))
		for _, f := range found.Files {
			p.trouble(f.Config)
		}
		next()
		p.fixes(found, apart, flags)
	}
	for _, f := range found.Files {
		if p.scanned(f, apart); !p.Terminal() {
			p.trouble(f.Config)
		}
	}
	const screenful = 12 // with more, the top has scrolled away
	if len(found.Files) > 0 && (!p.Terminal() || fixable > screenful) {
		next()
	} else if len(found.Files) > 0 {
		p.Gap()
	}
	p.line("%s", totals(found.Totals(), unread))
}

func scanTone(found *installer.Report) screen.Tone {
	if found.Clean() {
		return screen.Good
	}
	return screen.Bad
}

// scanVerdict speaks of configs only. What runs now is for status to say.
func scanVerdict(counts map[installer.Status]int, unread int) string {
	trouble := clauses(
		counted(counts[installer.Unsandboxed], "server", "is not sandboxed", "are not sandboxed"),
		counted(counts[installer.Suspect], "server", "is suspect", "are suspect"),
		counted(unread, "file", "cannot be read", "cannot be read"))
	if trouble != "." {
		return trouble
	}
	return clauses(
		cmp.Or(counted(counts[installer.Sandboxed], "server", "is set to start in a sandbox", "are set to start in sandboxes"), "There is no server to sandbox"),
		counted(counts[installer.Exempt], "server", "is exempt", "are exempt"))
}

// fixes gives a paragraph to each server that needs a command of its own.
func (p configPrinter) fixes(found *installer.Report, apart map[*installer.Server]installer.Fix, flags string) {
	for _, f := range found.Files {
		for _, s := range f.Servers {
			fix, ok := apart[s]
			if !ok {
				continue
			}
			if p.Heading("%s (%s): %s", s.Name, f.Client, s.Status); s.Reason != "" {
				p.Indent(2).Note(s.Reason)
			}
			// A name alone selects it only within what was scanned.
			if words := strings.SplitN(fix.Command, " ", 3); len(words) == 3 && !strings.Contains(words[2], "--client ") {
				fix.Command = words[0] + " " + words[1] + flags + " " + words[2]
			}
			p.Indent(2).Next(fix.Does + ": " + fix.Command)
		}
	}
}

func (p configPrinter) scanned(f *installer.File, apart map[*installer.Server]installer.Fix) {
	p.Heading("%s (%s, %s)", p.short(f.Path), f.Client, f.Scope)
	table := p.Indent(2).Table("NAME", "STATUS", "COMMAND").Headless().Colour("STATUS").Cut("COMMAND")
	for _, s := range f.Servers {
		name, status, command := s.Name, s.Caveat.After(string(s.Status)), p.commandLine(s)
		if f.Scope == clients.User && s.Project != "" {
			name += " (in " + p.short(s.Project) + ")"
		}
		if s.Disabled && p.Terminal() { // which may cut the command
			status += " (disabled)"
		} else if s.Disabled {
			command += " (disabled)"
		}
		table.Add(statusTone(s.Status), name, status, command)
		if _, toldAbove := apart[s]; !toldAbove {
			table.Note(s.Reason)
		}
	}
	if table.Flush(); f.Error != "" {
		p.Indent(2).In(screen.Bad).Line("cannot be read")
	} else if n := f.Overrides(); n > 0 {
		p.Indent(2).In(screen.Faint).Line("%s, listed under the plugin or project", screen.Count(n, "override"))
	} else if len(f.Servers) == 0 {
		p.Indent(2).In(screen.Faint).Line("no servers")
	}
}

// totals is the last line of a scan. It has the rarer statuses only where there are any.
func totals(counts map[installer.Status]int, unread int) (line string) {
	for _, status := range []installer.Status{installer.Sandboxed, installer.Unsandboxed, installer.Suspect, installer.Exempt, installer.Remote} {
		if counts[status] > 0 || status != installer.Suspect && status != installer.Exempt {
			line += fmt.Sprintf("%d %s, ", counts[status], status)
		}
	}
	if unread == 1 {
		return line + "1 file could not be read."
	}
	return line + fmt.Sprintf("%d files could not be read.", unread)
}

func (p configPrinter) commandLine(s *installer.Server) string {
	words := s.Masked()
	for i, word := range words {
		if word == "" || strings.Contains(word, " ") {
			words[i] = plain.Word(word)
		} else if p.Terminal() && filepath.IsAbs(word) {
			words[i] = p.short(word)
		}
	}
	return strings.Join(words, " ")
}
