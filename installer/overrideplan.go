package installer

import (
	"errors"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// This file plans the adding, renewing and removing of overrides.

// overrideStep plans an entry that has an override or needs one. It returns nil for any other.
func (p *planner) overrideStep(s *Server, named bool, held error) *Step {
	o := s.entry.Override
	switch {
	case s.Status == Exempt && !named:
		return nil
	case s.orphan:
		return p.orphanStep(s)
	case s.original == nil && s.displaced() && (o == nil || s.file.Project == "" || len(s.Command) == 0 || !s.file.Client.RenamesOverrides()):
		step := newStep(s)
		step.leave(hint.With(displacedBy(s), "rename one of the two, or mcp-sandbox undo --config %s", plain.Word(s.entry.DisplacedBy)))
		return step
	case o == nil:
		return nil
	case s.original != nil && p.outlived(s):
		s.original.entry.DisplacedBy = "" // or it would get a new one
		step := p.step(s.original, named, held)
		if !o.Shared && (step.Result != Left || o.Withheld != "") {
			step.amend, step.Notes = o.Entry.Removal(o.Path), append(step.Notes, "its override is removed from "+o.Path)
			step.Notes = append(step.Notes, s.lostWithOverride()...)
		}
		return step
	case s.original == nil && !s.displaced() && (s.Status == Remote || s.Status == Sandboxed || s.prefix.byName() || held == nil && s.file.Scope.Rewritable()):
		return nil
	}
	step := newStep(s)
	if err := p.writeOverride(step, named); err != nil {
		step.leave(err)
	}
	return step
}

// writeOverride has the step write its entry's override, where another would rewrite the entry.
func (p *planner) writeOverride(step *Step, named bool) error {
	s, o := step.server, step.server.entry.Override
	switch key := loaderVariable(s.entry); {
	case s.unfit != nil && s.original != nil:
		return hint.With(s.unfit, "to let it run unsandboxed: mcp-sandbox undo %s", shellName(s.Name))
	case s.unfit != nil:
		return hint.Default(s.unfit, "to accept that: mcp-sandbox exempt %s", shellName(s.Name))
	case o.Withheld != "":
		return s.whyBare(o.Withheld)
	case key != "":
		return errors.New(key + " in its env could load code into mcp-sandbox itself")
	case (s.original == nil || o.Stale) && s.copiesSecrets() && configfile.MoreReadable(o.Path, s.file.Path):
		return hint.With(errors.New("its override would copy what may be secret to "+o.Path+", which more users can read"), "chmod go-r %s", shellName(o.Path))
	}
	step.mark = o.Mark
	if err := p.sandbox(step, named); err != nil {
		return err
	}
	if step.edit != nil {
		step.edit, step.amend = nil, o.Write(step.edit.Command)
	} else if o.Incomplete {
		step.Result, step.amend = Updated, o.Write(s.entry.Command)
	}
	if s.original == nil && o.Note != "" {
		step.Notes = append(step.Notes, o.Note)
	}
	if o.Caveat != "" {
		step.Notes = append(step.Notes, "it is sandboxed "+o.Caveat)
	}
	if o.Gap != "" {
		step.Status, step.Result, step.Reason = Unsandboxed, Failing, hint.Text(s.whyBare(o.Gap))
	}
	return nil
}

// copiesSecrets reports whether the entry's override would hold variables, or arguments that look secret.
func (s *Server) copiesSecrets() bool {
	return !s.entry.Follows() && (len(s.entry.Env) > 0 || !slices.Equal(s.Masked(), s.Command))
}

// orphanStep removes an override whose original is gone. A file that cannot be read may still have that.
func (p *planner) orphanStep(s *Server) *Step {
	if s.entry.NamedPlugin() != "" && s.entry.Fixed != "" {
		step := newStep(s)
		step.leave(hint.With(errors.New("whether its plugin is gone cannot be told: "+s.entry.Fixed), "correct that file"))
		return step
	}
	if path := clients.MarkedFile(s.entry.Mark()); path != "" && s.file.Client.Unreadable(path) {
		step := newStep(s)
		step.leave(hint.With(errors.New(path+", whose entry it overrides, cannot be read"), "correct that file"))
		return step
	}
	return removalStep(s)
}

// removalStep takes out the server's override.
func removalStep(s *Server) *Step {
	step := newStep(s)
	if s.orphan {
		step.Status, step.Result, step.Policy, step.amend = Gone, Removed, "", s.entry.Removal(s.file.Path)
		return step
	}
	o := s.entry.Override
	step.Status, step.Result, step.Policy, step.amend = Unsandboxed, Restored, "", o.Entry.Removal(o.Path)
	step.Notes = s.lostWithOverride()
	return step
}

// lostWithOverride says what the user or the client has set in an override, and the original does not have.
func (s *Server) lostWithOverride() (notes []string) {
	o := s.entry.Override
	if o.Entry.Disabled && !o.Original.Disabled {
		notes = append(notes, "it was switched off in its override, so switch it off again in "+s.file.Client.Name)
	}
	if added := o.Added(); len(added) > 0 {
		notes = append(notes, "what its override had in "+strings.Join(added, ", ")+" is now only in the backup")
	}
	return notes
}

// outlived reports whether an entry's override is to go, as it may not stay or is no longer needed.
func (p *planner) outlived(s *Server) bool {
	o := s.entry.Override
	if o.Withheld != "" || s.original.Status == Remote {
		return true
	}
	// Its name stays off while another project needs that.
	needed := s.original.displaced() && !p.Tracked && !p.Portable
	return !needed && (s.original.Status == Sandboxed || s.file.Scope.Rewritable() && (p.Tracked || p.Portable))
}

// spareNamesakes calls off each new override that would keep a client from starting an entry which has none.
func (p *planner) spareNamesakes(plan *Plan) {
	overridden := func(o *clients.Override, n clients.Namesake) bool {
		if !n.File.Client.RenamesOverrides() {
			return o.Twin(n.Entry.Override) && (p.steps[n.Entry] == nil || p.steps[n.Entry].edit == nil)
		}
		return n.File.Scope == clients.Project && (n.Entry.Overridden() || p.steps[n.Entry] != nil && p.steps[n.Entry].amend != nil)
	}
	for again := true; again; {
		again = false
		for _, step := range plan.steps() {
			s := step.server
			if step.amend == nil || step.amend.Command == nil || s.original != nil || s.displaced() {
				continue
			}
			o := s.entry.Override
			if i := slices.IndexFunc(o.Displaces, func(n clients.Namesake) bool { return !overridden(o, n) }); i >= 0 {
				step.leave(s.whyBare("an override would also switch off the entry of that name in " + o.Displaces[i].File.Path))
				again = true
			}
		}
	}
}

// pluginFlags returns the flags of a plugin's override.
func (p *planner) pluginFlags(step *Step) launch.Run {
	s := step.server
	run := launch.Run{Name: step.Policy, Client: s.file.Client.ID, Plugin: s.entry.Plugin.ID, Command: []string{s.Name}}
	if s.sound {
		run.Trace = s.prefix.run.Trace
	}
	// Any later version of the plugin could set HOME for the bridge.
	if ours := s.entry.Override.Entry; s.entry.Plugin.Merged || ours != nil && setsHome(ours) {
		run.State = p.state.Root
	}
	return run
}
