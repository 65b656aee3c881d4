package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// This file is about entries whose files are not ours to change, and which get an override in the user's config. An
// override is listed, judged and launched as an entry of its original's file, so it has no more trust than that.

// server judges what the client starts for an entry.
func (sc *scanner) server(file *clients.File, e *clients.Entry) *Server {
	o := e.Override
	if o != nil {
		e = o.Original
	}
	s := sc.judge(file, e)
	switch {
	case e.NamedPlugin() != "" && (file.Scope != clients.User || e.Spelling.NoArgs):
		s.Status, s.Reason = Suspect, hint.Text(s.unfit)
	case e.NamedPlugin() != "":
		s.orphan = true
		sc.doubt(s, cmp.Or(e.Fixed, "its plugin, "+e.NamedPlugin()+", is gone or no longer has this server, so it starts nothing"))
	case file.Scope == clients.User && e.Mark() == "#":
		s.orphan = true
		sc.doubt(s, "it switches its name off for an override that is gone")
	case file.Scope == clients.User && e.Mark() != "":
		s.orphan = true
		sc.doubt(s, fmt.Sprintf("it overrides an entry that is no longer found in %s, and does not start", clients.MarkedFile(e.Mark())))
	case e.Overridden() && e.Follows():
		if s = sc.followed(s); s.displaced() {
			sc.doubt(s, displacedBy(s).Error())
		}
	case e.Overridden():
		return sc.overridden(s)
	case s.displaced():
		sc.doubt(s, displacedBy(s).Error())
		s.Fixable = o != nil && o.Withheld == "" && s.unfit == nil && len(s.Command) > 0
	case o != nil && s.Status == Unsandboxed && !file.Scope.Rewritable() && o.Withheld != "":
		s.Reason, s.Fixable = o.Withheld, false
	}
	return s
}

// displaced reports whether a namesake's override keeps the client from starting the entry anywhere.
func (s *Server) displaced() bool {
	return s.entry.DisplacedBy != "" && (s.file.Project != "" || s.file.Client.RenamesOverrides())
}

func displacedBy(s *Server) error {
	return fmt.Errorf("%s does not start it, as its name is overridden for %s", s.file.Client.Name, s.entry.DisplacedBy)
}

func (sc *scanner) isTracked(file *clients.File) bool {
	tracked, known := sc.tracked[file.Path]
	if !known {
		tracked = file.Scope == clients.Project && configfile.Tracked(file.Path)
		sc.tracked[file.Path] = tracked
	}
	return tracked
}

func offerPortable(why string) error {
	return hint.With(errors.New("git tracks its file, and "+why),
		"mcp-sandbox sandbox-all --portable writes an entry that the team can share, and --tracked one for this machine")
}

// explainTracked says why plain sandbox-all would leave an entry of a tracked file.
func (sc *scanner) explainTracked(s *Server) {
	o := s.entry.Override
	if s.Status != Unsandboxed || !s.Fixable || o != nil && o.Withheld == "" || !sc.isTracked(s.file) {
		return
	}
	why := s.file.Client.Name + " cannot override it from your own config"
	if o != nil {
		why = o.Withheld
	}
	s.Reason, s.Fixable, s.tracked = s.scrub(hint.Text(offerPortable(why))), false, true
}

// overridden judges the override of an original.
func (sc *scanner) overridden(original *Server) *Server {
	o, started := original.entry.Override, original.entry.Started()
	if o.Stale && len(original.Command) > 0 {
		// As if the change had been made behind the prefix, so that the server keeps its policy where that fits.
		anew := *original.entry
		anew.Command = slices.Concat(started.Command[:slices.Index(started.Command, "--")+1], original.Command)
		started = &anew
	}
	s := sc.judge(original.file, started)
	s.original = original
	switch {
	case o.Withheld != "":
		sc.doubt(s, "its override in "+o.Path+" does not start, as "+o.Withheld)
	case o.Incomplete:
		sc.doubt(s, "its name is no longer switched off in "+o.Path+", so it also runs unsandboxed")
	case o.Stale:
		sc.doubt(s, "it has changed since it was sandboxed, and does not start until sandbox-all")
		s.Fixable = s.unfit == nil
	case s.Status == Sandboxed && o.Gap != "":
		s.Status, s.Reason, s.Fixable = Unsandboxed, hint.Text(s.whyBare(o.Gap)), false
		s.tracked = s.file.Scope == clients.Project
		sc.applyExemption(s)
	case s.Status == Sandboxed:
		s.Reason = joinReasons(cmp.Or(s.Reason, "by an override in "+o.Path), o.Caveat)
	}
	return s
}

// followed judges the override of a plugin's server, which starts whatever the plugin lists now.
func (sc *scanner) followed(original *Server) *Server {
	s, o := new(*original), original.entry.Override
	s.original, s.prefix, s.Reverted, s.Undone = original, sc.prefixOf(s.file, o.Entry.Command), false, false
	s.Disabled = s.Disabled || o.Entry.Disabled
	if s.prefix == nil {
		s.prefix = &runPrefix{program: o.Entry.Command[0]}
	}
	if !o.Stale && launch.CheckName(s.prefix.run.Name) == nil {
		s.Policy = s.prefix.run.Name
	}
	if why := sc.whyNotFollowed(s); why != "" {
		sc.doubt(s, why)
		s.Fixable = s.unfit == nil || original.Status == Remote
		return s
	}
	s.Status, s.Reason = Sandboxed, ""
	if len(s.added) > 0 {
		s.Reason = fmt.Sprintf("it does not get %s yet; sandbox-all grants that", strings.Join(s.added, ", "))
	}
	if len(s.refused) > 0 {
		s.Reason = joinReasons(s.Reason, "it names "+strings.Join(s.refused, ", ")+", which only allow grants")
	}
	behind := o.Behind()
	if s.sound = len(behind) == 0; !s.sound {
		s.Reason = joinReasons(s.Reason, "sandbox-all brings "+strings.Join(behind, ", ")+" of its override up to date")
	}
	s.Reason = s.scrub(joinReasons(s.Reason, "by an override in "+o.Path, s.pluginLimits()))
	return s
}

// whyNotFollowed says why a plugin's override cannot be relied on to start its server in a sandbox, or returns "".
func (sc *scanner) whyNotFollowed(s *Server) string {
	o, run := s.entry.Override, s.prefix.run
	switch {
	case s.original.Status == Remote:
		return "it is now a remote server, which its override in " + o.Path + " keeps from being used"
	case s.unfit != nil:
		return "it does not start: " + hint.Text(s.unfit)
	case o.Stale || !slices.Equal(run.Command, []string{s.Name}) || run.Client != s.file.Client.ID:
		return cmp.Or(s.prefix.fault(), "its override in "+o.Path+" starts another server")
	case run.State != "" && filepath.Clean(run.State) != sc.state.Root, run.State == "" && (s.entry.Plugin.Merged || setsHome(o.Entry)):
		return "its override may use another state folder"
	case o.Incomplete:
		return "its override in " + o.Path + " does not keep " + s.file.Client.Name + " from the extension's own entry, which can run unsandboxed"
	case loaderVariable(s.entry) != "":
		return loaderVariable(s.entry) + " in its override's env could load code into mcp-sandbox itself; remove it"
	case !harmlessTrace(run.Trace):
		return "--trace lets the server write to " + run.Trace + ", which is not a .log or .jsonl file"
	}
	return cmp.Or(sc.checkPolicy(s, run), s.prefix.fault())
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

// pluginLimits says what "sandboxed" does not cover, for a plugin's server.
func (s *Server) pluginLimits() string {
	const hooks = "the plugin's hooks and commands run outside any sandbox"
	if s.entry.Follows() {
		return hooks
	}
	limits := "this method was never tried on the real " + s.file.Client.Name + ", and an update of the " + string(s.file.Scope) + " undoes it"
	if s.file.Scope == clients.Extension { // one has nothing but its server
		return limits
	}
	return joinReasons(limits, hooks)
}

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

// doubt makes a server suspect, for a reason that sandbox-all can mend.
func (sc *scanner) doubt(s *Server, why string) {
	s.Status, s.Reason, s.Fixable = Suspect, s.scrub(why), true
	sc.applyExemption(s)
}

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
			return o.Twin(n.Entry.Override)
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

// whyBare adds the next step to why an entry's override does not sandbox it.
func (s *Server) whyBare(why string) error {
	if s.file.Scope == clients.Project {
		return offerPortable(why)
	}
	return errors.New(why)
}

// resolveOverride lets the launch of an override go on only where, and while, it stands for its original. It returns that.
func resolveOverride(request *sandbox.Request, configs []*clients.File) (source, error) {
	mark := request.Run.Overrides
	var nearest source
	for _, file := range configs {
		for _, e := range file.Entries {
			mine := e.Overridden() && e.Override.Entry.Mark() == mark
			displaced := !e.Overridden() && e.DisplacedBy == clients.MarkedFile(mark)
			if (mine || displaced) && (file.Project == "" || file.Covers(request.Dir)) && (nearest.file == nil || len(file.Project) > len(nearest.file.Project)) {
				nearest = source{file, e}
			}
		}
	}
	why := "is no longer found in " + clients.MarkedFile(mark)
	switch {
	case nearest.file == nil && clients.ForOtherProject(request.Run.Client, mark, request.Dir):
		return nearest, plugin.Off{Why: "it runs only in the project of " + clients.MarkedFile(mark)}
	case nearest.file == nil:
	case !nearest.Overridden():
		return nearest, hint.With(fmt.Errorf("the entry %q in %s is not started, as its name is overridden for %s", nearest.Name, nearest.file.Path, nearest.DisplacedBy),
			"mcp-sandbox sandbox-all")
	case nearest.Override.Withheld != "":
		why = "is not to be started: " + nearest.Override.Withheld
	case nearest.Override.Stale:
		why = "has changed in " + nearest.file.Path
	default:
		return nearest, nil
	}
	return nearest, hint.With(errors.New("the entry that this one overrides "+why), "mcp-sandbox sandbox-all, and then restart the client")
}

// Resolve finds the entry that a launch comes from. If that is an override or portable, it completes the request from
// it. It returns why nothing may start, or nil. args are those after the program.
func (in *Installer) Resolve(ctx context.Context, request *sandbox.Request, args []string) error {
	run, dir := request.Run, request.Dir
	if run.Overrides == "" && !run.Portable {
		return in.CheckOrigin(run, args, request.Environ, dir)
	}
	sc, err := in.newScanner()
	if err != nil {
		return err
	}
	found, err := sc.find(Selection{})
	if err != nil {
		return err
	}
	if run.Portable {
		if known, err := sc.resolvePortable(ctx, request, in.arrival(run, args, request.Environ, dir), found.Files); err != nil || !known {
			return err
		}
		return in.CheckOrigin(request.Run, args, request.Environ, dir)
	}
	from, err := resolveOverride(request, found.Files)
	if err != nil {
		return err
	}
	if cwd := from.file.Foresee(in.system, from.Entry, nil).Dir; from.file.Project != "" && filepath.IsAbs(cwd) {
		request.Dir = cwd
	}
	if from.Override.Shared {
		if err := sc.lend(ctx, request, sc.server(from.file, from.Entry)); err != nil {
			return err
		}
	}
	return in.CheckOrigin(request.Run, args, request.Environ, request.Dir)
}
