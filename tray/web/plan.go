package web

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
)

// planView is what a command will do to the configs, or has done. A plan's text is free of secrets.
type planView struct {
	Rows    []planRow
	Changes int // entries
	OK      bool
	Notes   []note
	Diff    []diffLine
	Restart string
	Backups string
}

type planRow struct {
	Name, Where    string
	Result         pill
	Reach, Secrets string
	Notes          []string
}

func (p *Page) planViewOf(plan *installer.Plan, dryRun bool) planView {
	v := planView{OK: plan.OK(), Restart: strings.Join(plan.Restart, ", ")}
	for _, f := range plan.Files {
		for _, s := range f.Steps {
			if s.Result == installer.Unchanged && len(s.Notes) == 0 {
				continue
			}
			if !slices.Contains([]installer.Result{installer.Unchanged, installer.Left}, s.Result) {
				v.Changes++
			}
			v.Rows = append(v.Rows, p.planRowOf(f, s, dryRun))
		}
		if f.Error != "" {
			v.Notes = append(v.Notes, note{Text: p.short(f.Error), Tone: bad})
		}
		for _, warning := range f.Warnings {
			v.Notes = append(v.Notes, note{Text: p.short(warning), Tone: warn})
		}
		if f.Backup != "" {
			v.Backups = p.short(filepath.Dir(filepath.Dir(f.Backup)))
		}
		if dryRun {
			v.Diff = append(v.Diff, p.fileDiff(f)...)
		}
	}
	for _, text := range plan.Notes {
		v.Notes = append(v.Notes, note{Text: p.short(text), Tone: warn})
	}
	return v
}

// fileDiff names each file once.
func (p *Page) fileDiff(f *installer.FilePlan) []diffLine {
	lines := f.Diff()
	for i := 1; i < len(lines); i++ {
		if path, ok := strings.CutPrefix(lines[i], "+++ "); ok && lines[i-1] == "--- "+path {
			lines[i-1], lines[i] = "", p.short(path)
		} else if strings.HasPrefix(lines[i], "@@") {
			lines[i] = " " + lines[i]
		}
	}
	return diffOf(lines)
}

func (p *Page) planRowOf(f *installer.FilePlan, s *installer.Step, dryRun bool) planRow {
	row := planRow{Name: s.Name, Where: guard.ClientName(f.Client), Reach: s.Reach, Notes: s.Notes}
	if s.Project != "" {
		row.Where += ", in " + p.short(s.Project)
	}
	if s.Secrets != nil {
		row.Secrets = s.Secrets.String()
	}
	if s.Reason != "" {
		row.Notes = append([]string{s.Reason}, s.Notes...)
	}
	done := map[installer.Result]pill{
		installer.Rewritten: {"Sandboxed", good}, installer.Updated: {"Updated", good}, installer.Restored: {"Taken out", warn},
		installer.Removed: {"Removed", neutral}, installer.Added: {"Added", good},
	}[s.Result]
	switch {
	case dryRun && done.Text != "":
		done = pill{"To be " + strings.ToLower(done.Text), neutral}
	case s.Result == installer.Failing:
		done = pill{"Failing, and " + string(s.Status), bad}
	case s.Result == installer.Left:
		done = pill{"Left " + string(s.Status), warn}
	case s.Tools != nil && done.Text != "":
		done.Text += ", " + count(*s.Tools, "tool")
	}
	row.Result = cmp.Or(done, pill{"Unchanged", neutral})
	row.Result.Text = s.Caveat.After(row.Result.Text)
	return row
}
