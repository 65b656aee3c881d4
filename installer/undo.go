package installer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer/executable"
)

// Undo gives the selected entries their own commands back. All else in their files stays as it is now.
func (in *Installer) Undo(ctx context.Context, sel Selection, dryRun bool) (*Plan, error) {
	sc, report, unlock, err := in.begin(ctx, sel, dryRun)
	if err != nil {
		return nil, err
	}
	defer unlock()
	u := undoer{scanner: sc, sel: sel, restored: map[*clients.Entry][]string{}}
	plan := newPlan(report)
	for _, file := range report.Files {
		if !file.Scope.Rewritable() && !slices.ContainsFunc(file.Servers, func(s *Server) bool { return s.original != nil || s.entry.Plugin != nil && s.prefix != nil }) {
			continue
		}
		f := u.plan(file)
		if dryRun {
			sc.rehearse(f)
		} else {
			f = sc.commit(ctx, f, func(report *Report) (*FilePlan, error) { return u.plan(report.Files[0]), nil })
		}
		u.note(f, file)
		if !dryRun {
			u.noteNewerData(ctx, f)
		}
		if len(sel.Names) == 0 || len(f.Steps) > 0 {
			plan.Files = append(plan.Files, f)
		}
	}
	plan.conclude()
	if dryRun {
		return plan, nil
	}
	if slices.ContainsFunc(plan.steps(), (*Step).writes) {
		if err := in.saveRecord(sc.record); err != nil {
			plan.Notes = append(plan.Notes, "The guard may sandbox these entries again, since this could not be recorded: "+err.Error())
		}
	}
	plan.Notes = append(plan.Notes, sc.keepLists(nil)...)
	return plan, nil
}

type undoer struct {
	*scanner
	sel Selection
	// restored has the commands that entries got back, which those merged over them then inherit.
	restored map[*clients.Entry][]string
}

func (u undoer) plan(file *File) *FilePlan {
	f := newFilePlan(file)
	f.Warnings = nil
	for _, s := range file.Servers {
		if !u.sel.has(s) {
			continue
		}
		var removal *Step
		if s.original != nil || s.orphan {
			removal, s = removalStep(s), cmp.Or(s.original, s)
			if s.orphan || !s.prefix.removable() || u.isTracked(s.file) {
				f.Steps = append(f.Steps, removal)
				continue
			}
		}
		if s.prefix == nil || s.entry.Inherits() {
			continue
		}
		step := newStep(s)
		f.Steps = append(f.Steps, step)
		if removal != nil {
			step.amend = removal.amend
		}
		switch {
		case len(u.sel.Names) == 0 && u.teamsOwn(s):
			step.Notes = []string{"it was committed as a portable entry, and needs mcp-sandbox (hint: mcp-sandbox undo " + shellName(s.Name) + " changes it for everyone)"}
		case s.entry.Fixed != "":
			step.leave(errors.New(s.entry.Fixed))
		case !s.prefix.removable():
			step.leave(s.unfit)
		default:
			u.restore(step)
		}
	}
	return f
}

// restore plans the edit that gives the step's entry its own command back.
func (u undoer) restore(step *Step) {
	s := step.server
	step.Status, step.Result, step.Policy = Unsandboxed, Restored, ""
	past := u.record.past(s)
	step.edit = &clients.Edit{Entry: s.entry, Command: slices.Concat(past.Converted, s.Command), Spelling: past.Spelling}
	if base := s.entry.Base; base != nil {
		if step.edit.Base = u.restored[base]; step.edit.Base == nil {
			step.edit.Base = base.Command
		}
	}
	if past.Converted != nil {
		step.Status, step.Notes = Suspect, []string{"it runs through the TypeScript mcp-sandbox again"}
	} else if slices.ContainsFunc(s.prefix.run.Env, func(flag string) bool { return strings.Contains(flag, "=") }) {
		step.Notes = []string{"the values that it set with --env are now only in the backup"}
	}
}

// note records what was restored. The entries of first are those that other files' entries are merged over.
func (u undoer) note(f *FilePlan, first *File) {
	commands := map[entryID][]string{}
	for _, step := range f.Steps {
		switch s := step.server; {
		case step.edit != nil:
			commands[s.id()], u.restored[s.entry] = step.edit.Command, step.edit.Command
			u.noteUndone(s, s.fingerprintOf(step.edit.Command))
		case step.amend != nil && s.original != nil:
			u.noteUndone(s, s.original.Fingerprint)
		}
	}
	for _, s := range first.Servers {
		if command := commands[s.id()]; command != nil {
			u.restored[s.entry] = command
		} else if command := u.restored[s.entry.Base]; command != nil && s.entry.Inherits() {
			u.record.note(s).Undone = s.fingerprintOf(command)
		}
	}
}

// noteUndone records that the user took a server out of its sandbox, which left its entry with that fingerprint.
func (u undoer) noteUndone(s *Server, left string) {
	h := u.record.note(s)
	// What it was given last is kept, since its flags may have come to name a policy that lacks the denials.
	*h = history{Client: h.Client, Path: h.Path, Section: h.Section, Name: h.Name, Owner: h.Owner, Policy: cmp.Or(h.Policy, s.Policy), Earlier: h.Earlier, Undone: left}
}

// Dependents describes what would stop working without this program: the entries that launch it, and the files that
// cannot be read and may hold such entries.
func (in *Installer) Dependents() ([]string, error) {
	sc, report, err := in.firstScan(Selection{})
	if err != nil {
		return nil, err
	}
	sandboxed := map[string]bool{}
	for _, h := range sc.record.Entries {
		sandboxed[h.Path] = sandboxed[h.Path] || h.Sandboxed
	}
	var found []string
	for _, f := range report.Files {
		if f.Error != "" && (sandboxed[f.Path] || bytes.Contains(f.config.Raw, []byte(executable.Name))) {
			found = append(found, f.Path+", which cannot be read")
		}
		for _, s := range f.Servers {
			if s.orphan || s.prefix != nil && s.prefix.ours || s.prefix.byName() && !sc.teamsOwn(s) {
				found = append(found, fmt.Sprintf("%s in %s", s.Name, f.Path))
			}
		}
	}
	return found, nil
}
