package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/policy/trial"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/progress"
)

// Options adjust SandboxAll.
type Options struct {
	DryRun                  bool
	Backend, Image, Runtime string
	Strict                  bool // a server gets only the hosts in its entry
	Tracked                 bool // rewrite project files that git tracks
	Portable                bool // write entries that work on any machine, also into those files
	KeepWorking             bool // leave a server unsandboxed if it fails in its sandbox
	RewriteOnly             bool // install and start nothing
	ByGuard                 bool // nobody ran the command, so a server that had a sandbox gains nothing that its entry does not name
	Progress                progress.Func
}

// SandboxAll sandboxes the selected entries. What befell each file and entry is in the plan; an error means that the
// command as a whole could not go on.
func (in *Installer) SandboxAll(ctx context.Context, sel Selection, opts Options) (*Plan, error) {
	m := &sandboxAll{Installer: in, Options: opts, sel: sel, sandboxes: in.connect(), checked: map[string]startup{}}
	plan, err := m.run(ctx)
	if err != nil {
		return nil, err
	}
	plan.describe(in.state)
	plan.conclude()
	return plan, nil
}

// sandboxAll is one run of SandboxAll. Pulls, installs and servers can take minutes, so they are done between its passes, when
// undo and the guard are free to change the configs.
type sandboxAll struct {
	*Installer
	Options
	sel       Selection
	sandboxes sandboxes
	surveyed  bool
	program   string             // the path to write into entries
	checking  sync.Mutex         // guards checked
	checked   map[string]startup // by policy, so that a server in three clients starts once

	additions map[string][]newentry.Server // by the real path of their file; nil but for SandboxNew
	trials    map[string]*trial.Trial      // by policy
}

// pass is a sandboxAll with one reading of the configs and the record.
type pass struct {
	*sandboxAll
	planner *planner
}

// pass plans, and has act work on the plan. Unless readOnly, no other command changes a config meanwhile.
func (m *sandboxAll) pass(ctx context.Context, readOnly bool, act func(pass, *Plan) error) (*Plan, error) {
	// A policy that cannot be used is reported for each server.
	if ceiling, _ := system.Load(m.state.Home); backend.Chosen(m.Backend) && ceiling.RefuseBackend(m.Backend) != nil {
		return nil, ceiling.RefuseBackend(m.Backend)
	}
	sc, report, unlock, err := m.begin(ctx, m.sel, readOnly)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if m.program, err = m.Executable().LastingPath(sc.record.Programs); err != nil {
		return nil, err
	}
	p := pass{m, &planner{
		scanner: sc, Options: m.Options, program: m.program, names: sc.newNames(),
		policies: map[string]*policy.Policy{}, steps: map[*clients.Entry]*Step{},
	}}
	plan := p.planner.plan(report, m.sel)
	if m.additions != nil {
		m.markSecrets(plan)
	}
	return plan, act(p, plan)
}

func (m *sandboxAll) run(ctx context.Context) (*Plan, error) {
	if m.DryRun {
		return m.pass(ctx, true, func(p pass, plan *Plan) error {
			for _, f := range plan.Files {
				p.planner.rehearse(f)
			}
			return nil
		})
	}
	if _, err := m.pass(ctx, true, func(p pass, plan *Plan) error { return p.ready(ctx, plan) }); err != nil {
		return nil, err
	}
	if m.KeepWorking {
		if err := m.tryFirst(ctx); err != nil {
			return nil, err
		}
	}
	plan, err := m.pass(ctx, false, func(p pass, plan *Plan) error { return p.apply(ctx, plan) })
	if err != nil {
		return nil, err
	}
	// Servers start only now, so that an interrupt or a server that hangs leaves nothing unsandboxed.
	return plan, m.checkAll(ctx, plan)
}

// ready finds the backends and pulls their images. The bridge remembers each outcome for the pass that counts.
func (m *sandboxAll) ready(ctx context.Context, plan *Plan) error {
	if err := m.survey(ctx, plan.steps()); err != nil {
		return err
	}
	for _, step := range plan.steps() {
		if step.needsStoring() {
			_ = m.choose(ctx, step)
		}
	}
	return ctx.Err()
}

func (m *sandboxAll) survey(ctx context.Context, steps []*Step) error {
	if m.surveyed || !slices.ContainsFunc(steps, func(s *Step) bool { return s.policy != nil || s.server.Status == Sandboxed }) {
		return nil
	}
	if err := m.sandboxes.survey(ctx, m.Progress); err != nil {
		return m.stateError(err)
	}
	m.surveyed = true
	return nil
}

func (m pass) apply(ctx context.Context, plan *Plan) (err error) {
	defer func() { // also with nothing to write, since the user may have added a remote server
		if err == nil {
			plan.Notes = append(plan.Notes, m.planner.keepLists(nil)...)
		}
	}()
	if m.additions == nil && !slices.ContainsFunc(plan.steps(), func(s *Step) bool { return s.policy != nil || s.amend != nil }) {
		return nil
	}
	if err := m.install(plan); err != nil {
		return err
	}
	if err := m.prepare(ctx, plan.Files); err != nil {
		return err
	}
	if m.additions != nil {
		m.system.Drafts = nil
		if err := plan.whyNotAdd(); err != nil {
			return err
		}
		return m.planner.commitNew(ctx, plan, m.additions, func() error { return m.note(plan) })
	}
	for i := range plan.Files {
		plan.Files[i] = m.planner.commit(ctx, plan.Files[i], func(report *Report) (*FilePlan, error) {
			again := m.planner.plan(report, m.sel).Files
			if len(again) == 0 {
				return newFilePlan(report.Files[0]), nil
			}
			return again[0], m.prepare(ctx, again)
		})
	}
	return m.note(plan)
}

// note records what was written.
func (m pass) note(plan *Plan) error {
	for _, step := range plan.steps() {
		if step.policy != nil {
			h := m.planner.record.note(step.server)
			h.setPolicy(step.server.Policy)
			h.setPolicy(step.Policy)
			h.Sandboxed, h.Undone, h.Exempt = step.hasPrefix(), "", ""
			h.Approved, h.MadePortable = step.server.launchPrint(), h.MadePortable || m.Portable && step.edit != nil
			h.Checked = h.Checked && step.Result == Unchanged
			if m.additions != nil {
				h.Checked, h.Spelling, h.Converted = step.Tools != nil, step.server.entry.Spelling, nil
			}
		} else if step.amend != nil && !step.server.orphan {
			m.planner.record.note(step.server).Sandboxed = false
		}
	}
	return m.saveRecord(m.planner.record)
}

// hasPrefix reports whether the entry itself, and not only one beneath it, is sandboxed after the step.
func (s *Step) hasPrefix() bool { return !s.server.entry.Inherits() || s.edit != nil }

func (s *Step) needsStoring() bool {
	return s.policy != nil && (s.Result != Unchanged || s.check && s.policy.Backend == "")
}

// install makes sure that the program which entries will name is there. A kept copy becomes the same as this one.
func (m pass) install(plan *Plan) error {
	if !slices.Contains(m.planner.record.Programs, m.program) {
		m.planner.record.Programs = append(m.planner.record.Programs, m.program)
	}
	kept := m.Executable().KeptCopy()
	needed := m.program == kept && slices.ContainsFunc(plan.steps(), (*Step).writes)
	if _, err := os.Stat(kept); err != nil && !needed {
		return nil
	}
	copied, err := m.Executable().KeepCopy()
	if copied && m.program == kept {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s is not in an installed place, so entries launch a copy of it: %s", m.self, m.program))
	}
	return err
}

// prepare stores all that the files' new entries will rely on, before any of them is written.
func (m pass) prepare(ctx context.Context, files []*FilePlan) error {
	for _, f := range files {
		if err := m.survey(ctx, f.Steps); err != nil {
			return err
		}
		if len(f.edits()) > 0 {
			if err := configfile.CheckWritable(f.Path); err != nil {
				f.fail(err)
			}
		}
		for _, step := range f.Steps {
			if step.policy == nil {
				continue
			}
			if err := m.store(ctx, step); err != nil {
				step.leave(err)
			} else if m.KeepWorking && step.mustStart() && !m.start(ctx, step, 0, 0) {
				if step.failure != nil {
					return step.failure
				}
				step.leave(errors.New(step.Reason))
			} else if s := step.server; step.edit != nil && m.additions == nil && (s.prefix == nil || s.entry.Partial()) {
				h := m.planner.record.note(s)
				h.Spelling, h.Converted = s.entry.Spelling, nil
				if s.conversion != nil {
					h.Converted = s.conversion.Before
				}
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.saveRecord(m.planner.record)
}

// store chooses the step's backend and saves its policy.
func (m *sandboxAll) store(ctx context.Context, step *Step) error {
	if !step.needsStoring() {
		return nil
	}
	if err := m.choose(ctx, step); err != nil {
		return err
	}
	if m.trials != nil && m.trials[step.Policy] == nil {
		m.trials[step.Policy] = trial.Begin(m.state, step.Policy)
	}
	if t := m.trials[step.Policy]; t != nil {
		defer t.Stored()
	}
	_, err := policy.Update(ctx, m.state, step.Policy, func(*policy.Policy) (*policy.Policy, error) { return step.policy, nil })
	if err == nil {
		err = m.copyIn(ctx, step)
	}
	return m.stateError(err)
}

func (m *sandboxAll) choose(ctx context.Context, step *Step) error {
	p, old := step.policy, step.server.policy
	// A repair must not wait for an engine that is merely stopped.
	if m.RewriteOnly || step.barred || step.server.conversion != nil || old != nil && old.Backend != "" && choiceOf(old) == choiceOf(p) {
		return nil
	}
	asked := choiceOf(p)
	if step.staysLocal {
		asked.Backend = cmp.Or(p.Backend, backend.Auto)
	} else {
		asked.Backend = cmp.Or(p.Backend, m.Backend)
	}
	chosen, err := m.sandboxes.Choose(ctx, step.server.wants.Command, asked)
	if err == nil {
		p.Backend = chosen
	} else if system.Refused(err) {
		step.bar(err)
		return nil
	}
	return err
}

func choiceOf(p *policy.Policy) sandbox.Choice {
	return sandbox.Choice{Backend: p.Backend, Image: p.Image, Runtime: p.Runtime}
}
