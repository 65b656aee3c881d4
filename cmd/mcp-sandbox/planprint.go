package main

import (
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/screen"
)

// plan prints what sandbox-all, add or undo did. A terminal gets the verdict and what needs doing before the table, and
// a pipe starts with the table.
func (p configPrinter) plan(plan *installer.Plan, dryRun bool, verdict string, table func()) {
	if p.Terminal() {
		tone := screen.Good
		if !plan.OK() || p.bare > 0 {
			tone = screen.Bad
		} else if dryRun || count(plan, func(s *installer.Step) bool { return s.Status == installer.Unsandboxed }) > 0 {
			tone = screen.Plain
		}
		p.Verdict(tone, "%s", clauses(strings.TrimSuffix(verdict, "."), counted(p.bare, "server", "is still running unsandboxed", "are still running unsandboxed")))
		p.failures(plan)
		reasonsToNotes(plan)
	}
	for _, f := range plan.Files {
		if p.Gap(); dryRun {
			p.Diff(f.Diff()...)
		}
	}
	p.Gap()
	table()
	p.Gap()
	if p.Terminal() {
		p.sharedNotes(plan)
	} else {
		p.details(plan)
	}
	p.closing(plan, dryRun)
}

func failed(s *installer.Step) bool {
	return s.Result == installer.Left || s.Result == installer.Failing
}

func remarks(s *installer.Step) []string {
	if failed(s) {
		return append([]string{s.Reason}, s.Notes...)
	}
	return s.Notes
}

func (p configPrinter) subject(f *installer.FilePlan, s *installer.Step) string {
	return plain.Line(s.Name + " (" + p.where(f, s) + ")")
}

// failures gives each entry that needs the user a paragraph.
func (p configPrinter) failures(plan *installer.Plan) {
	for _, f := range plan.Files {
		p.trouble(f.Config)
	}
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			if failed(s) {
				p.Heading("%s: %s", p.subject(f, s), resultText(s, false))
				all := remarks(s)
				// A failure's own hint only says where to find the command that a note here has.
				if i := strings.LastIndex(s.Reason, " (hint: the sandbox refused "); i >= 0 && strings.Contains(strings.Join(s.Notes, ""), "\nto grant it: ") {
					all[0] = s.Reason[:i]
				}
				for _, remark := range all {
					p.Indent(2).Note(remark)
				}
			}
		}
	}
}

// reasonsToNotes takes out of the table what would crowd it, such as why a server was not started.
func reasonsToNotes(plan *installer.Plan) {
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			if s.Reason != "" && !failed(s) {
				s.Notes, s.Reason = append([]string{s.Reason}, s.Notes...), ""
			}
		}
	}
}

// sharedNotes prints each note on the other entries once, under all that it is about.
func (p configPrinter) sharedNotes(plan *installer.Plan) {
	type note struct{ text, name, where string }
	var notes []note
	for _, f := range plan.Files {
		for _, s := range slices.DeleteFunc(slices.Clone(f.Steps), failed) {
			for _, text := range s.Notes {
				notes = append(notes, note{text, s.Name, p.where(f, s)})
			}
		}
	}
	last := ""
	for _, same := range groups(notes, func(n note) string { return n.text }) {
		var subjects []string
		for _, together := range groups(same, func(n note) string { return n.where }) {
			var names []string
			for _, n := range together {
				names = append(names, n.name)
			}
			subjects = append(subjects, strings.Join(names, ", ")+" ("+together[0].where+")")
		}
		if heading := strings.Join(subjects, "; "); heading != last {
			p.Heading("%s", heading)
			last = heading
		}
		p.Indent(2).Note(same[0].text)
	}
}

// details names the entry on each line, for grep.
func (p configPrinter) details(plan *installer.Plan) {
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			for _, remark := range remarks(s) {
				p.Note(p.subject(f, s) + ": " + remark)
			}
		}
		p.trouble(f.Config)
	}
}

func (p configPrinter) closing(plan *installer.Plan, dryRun bool) {
	p.Gap()
	for _, note := range plan.Notes {
		p.Note(plain.Line(note))
	}
	switch {
	case dryRun:
		p.line("This was a dry run: nothing was changed.")
	case len(plan.Restart) > 0:
		if i := slices.IndexFunc(plan.Files, func(f *installer.FilePlan) bool { return f.Backup != "" }); i >= 0 {
			p.line("The old configs are in %s.", p.short(filepath.Dir(filepath.Dir(plan.Files[i].Backup))))
		}
		p.In(screen.Strong).Line("Restart %s.", strings.Join(plan.Restart, ", "))
	}
}

// count returns how many of a plan's entries are of a kind.
func count(plan *installer.Plan, is func(*installer.Step) bool) (n int) {
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			if is(s) {
				n++
			}
		}
	}
	return n
}

// filesInTrouble is the part of a verdict on files that could not be read or written.
func filesInTrouble(plan *installer.Plan) string {
	troubled := slices.DeleteFunc(slices.Clone(plan.Files), func(f *installer.FilePlan) bool { return f.Error == "" })
	return counted(len(troubled), "file", "has an error", "have errors")
}

func stepTone(s *installer.Step) screen.Tone {
	if failed(s) {
		return screen.Bad
	}
	return statusTone(s.Status)
}
