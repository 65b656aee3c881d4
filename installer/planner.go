package installer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/installer/executable"
	"mcp-sandbox/installer/names"
	"mcp-sandbox/internal/hint"
)

// planner plans the sandboxing of entries. It writes nothing.
type planner struct {
	*scanner
	Options
	program  string
	names    *names.Names
	policies map[string]*policy.Policy // as they are to be, since entries can share one
	steps    map[*clients.Entry]*Step
	related  *relatives // nil until it is needed
}

func (p *planner) plan(report *Report, sel Selection) *Plan {
	plan := newPlan(report)
	// A name that some entry uses without a policy is not free either.
	for _, s := range report.servers() {
		p.names.Reserve(s.Policy)
	}
	for _, file := range report.Files {
		fp := newFilePlan(file)
		held := p.held(file)
		for _, s := range file.Servers {
			if sel.has(s) {
				p.steps[s.entry] = p.step(s, len(sel.Names) > 0, held)
				fp.Steps = append(fp.Steps, p.steps[s.entry])
			}
		}
		fp.warnOfSyncing()
		if len(sel.Names) == 0 || len(fp.Steps) > 0 {
			plan.Files = append(plan.Files, fp)
		}
	}
	p.spareNamesakes(plan)
	return plan
}

// warnOfSyncing names the user's files that get a path of this machine, and seem to reach others.
func (f *FilePlan) warnOfSyncing() {
	var paths []string
	for _, s := range f.Steps {
		if s.edit != nil && f.Scope == clients.User && s.edit.Command[0] != executable.Name {
			paths = append(paths, f.Path)
		} else if s.amend != nil && s.amend.Command != nil {
			paths = append(paths, s.amend.Path)
		}
	}
	for _, path := range slices.Compact(paths) {
		if configfile.LooksSynced(path) {
			f.Warnings = append(f.Warnings, path+" looks synced between machines, and the path to mcp-sandbox in it holds only on this one (hint: mcp-sandbox sandbox-all --portable)")
		}
	}
}

// held says why a file is not to be rewritten, or returns nil.
func (p *planner) held(file *File) error {
	inPlace := func(s *Server) bool { return s.entry.Plugin != nil && !s.entry.Follows() }
	if !p.Tracked && file.Scope != clients.Project && slices.ContainsFunc(file.Servers, inPlace) && configfile.Tracked(file.Path) {
		return hint.With(errors.New("git tracks its file, so a change would be in the way of the plugin's next update"), "mcp-sandbox sandbox-all --tracked")
	}
	if p.Tracked || p.Portable || len(file.Servers) == 0 || !p.isTracked(file.config) {
		return nil
	}
	return offerPortable("the path to mcp-sandbox would reach your teammates")
}

// step plans one entry. named says that the user asked for it by name.
func (p *planner) step(s *Server, named bool, held error) *Step {
	if step := p.overrideStep(s, named, held); step != nil {
		return step
	}
	step := newStep(s)
	base := p.steps[s.entry.Base]
	switch {
	case s.Status == Remote, s.Status == Exempt && !named, s.Status == Sandboxed && s.unfit != nil:
	case s.entry.Inherits() && base != nil && sameSurroundings(s.entry, base.server.entry):
		step.follows = base
	case s.unfit != nil:
		step.leave(hint.Default(s.unfit, "to accept that: mcp-sandbox exempt %s", shellName(s.Name)))
	case s.Status == Sandboxed && len(s.added) == 0 && s.policy == nil && !s.unapproved && !p.Portable && p.flagsSuffice(s):
		step.Reason = "its flags set what it may reach"
	default:
		if err := p.sandbox(step, named); err != nil {
			step.leave(err)
		} else if held != nil && step.edit != nil {
			step.leave(held)
		}
	}
	if step.Result == Left && s.entry.Partial() && base != nil && base.edit != nil && !s.entry.Inherits() {
		step.Notes = append(step.Notes, "it is merged over an entry that is now sandboxed, and will not work until it is sandboxed too")
	}
	return step
}

// sameSurroundings reports whether two entries give their servers the same folder and variables.
func sameSurroundings(a, b *clients.Entry) bool {
	return a.Cwd == b.Cwd && maps.Equal(a.Env, b.Env) && slices.Equal(a.Passed, b.Passed)
}

func (p *planner) sandbox(step *Step, named bool) error {
	s := step.server
	p.approve(step)
	ceiling, unusable := system.Load(p.state.Home)
	s.wants.KeepsLogins = unusable == nil && !ceiling.Strict && p.keepsLogins(s)
	fresh, refused := policy.Infer(p.rules, s.wants, p.Strict)
	if err := p.choosePolicy(step, fresh); err != nil {
		return err
	}
	if _, err := p.inherit(step, fresh); err != nil {
		return err
	}
	refused = append(refused, step.policy.DropRefused(p.rules, s.wants, refused)...)
	if len(s.foreign) > 0 {
		step.policy.Env = slices.DeleteFunc(slices.Clone(step.policy.Env), s.isForeign)
		refused = append(refused, s.foreignRefusal())
	}
	step.ceiling = ceiling
	p.place(step)
	p.grantUnnamed(step)
	step.run = p.flags(step)
	if err := p.editCommand(step); err != nil {
		return err
	}
	step.Status = Sandboxed
	switch {
	case s.prefix == nil:
		if step.Result = Rewritten; s.entry.Plugin != nil {
			step.Notes = append(step.Notes, s.pluginLimits())
		}
	case step.edit != nil || s.unapproved || !reflect.DeepEqual(step.policy, s.policy):
		step.Result = Updated
		if s.Status == Suspect {
			step.Notes = append(step.Notes, "repaired: "+s.Reason)
		} else if len(s.added) > 0 {
			step.Notes = append(step.Notes, s.scrub("granted "+strings.Join(s.added, ", ")))
		}
	}
	for _, refusal := range refused {
		if !granted(step.policy, refusal) {
			step.Notes = append(step.Notes, s.scrub(hint.Text(refusal.Under(step.ceiling).Err(step.Policy))))
		}
	}
	if key := loaderVariable(s.entry); key != "" {
		step.Status, step.Result = Suspect, Failing
		step.Reason = fmt.Sprintf("%s in its env could load code into mcp-sandbox itself (hint: remove it from the entry)", key)
		return nil
	}
	narrow := step.policy.Under(step.ceiling)
	if err := cmp.Or(unusable, policy.RefuseLaunch(p.rules, step.ceiling, step.run, s.wants), narrow.Barred()); err != nil {
		step.bar(err)
		return nil
	}
	for _, note := range narrow.Overruled {
		step.Notes = append(step.Notes, s.scrub(note))
	}
	due := step.Result != Unchanged || named || !p.record.past(s).Checked
	if skip := p.whyNotStart(s); skip == "" {
		step.check = due
	} else if step.Result != Unchanged {
		step.Reason = notStarted + skip
	}
	return nil
}

// editCommand gives the step an edit, unless its entry has the command that it needs.
func (p *planner) editCommand(step *Step) error {
	s, program := step.server, p.program
	if s.prefix != nil && s.prefix.ours {
		program = s.entry.Started().Command[0]
	}
	command := append([]string{program}, step.run.Args()...)
	switch {
	case step.mark == "" && (p.Portable && s.file.Scope.Rewritable() || s.prefix.byName()):
		var err error
		if command, err = p.portableCommand(step); err != nil || slices.Equal(command, s.entry.Command) {
			return err
		}
		step.Notes = append(step.Notes, p.shortPath(s)...)
	case s.sound && s.prefix.ours && (reflect.DeepEqual(step.run, s.prefix.run) || s.isPortable() && step.mark != ""):
		return nil
	}
	step.edit = &clients.Edit{Entry: s.entry, Command: command}
	return nil
}
