package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// migration applies a plan to wrap.
type migration struct {
	wrapPlanner
	sandboxes sandboxes
	surveyed  bool
	checked   map[string]verdict // by policy, so that a server in three clients starts once
}

type verdict struct {
	tools int
	err   error
}

func (m *migration) apply(ctx context.Context, plan *Plan, sel Selection) error {
	if !slices.ContainsFunc(plan.steps(), func(s *Step) bool { return s.policy != nil }) {
		return nil
	}
	if err := m.install(plan); err != nil {
		return err
	}
	if err := m.prepare(ctx, plan.Files); err != nil {
		return err
	}
	for i := range plan.Files {
		plan.Files[i] = m.commit(plan.Files[i], sel, func(report *Report) (*FilePlan, error) {
			again := m.plan(report, sel).Files
			if len(again) == 0 {
				return newFilePlan(report.Files[0]), nil
			}
			return again[0], m.prepare(ctx, again)
		})
		for _, step := range plan.Files[i].Steps {
			if step.policy != nil {
				h := m.record.note(step.server.file, step.Name)
				h.Wrapped, h.Policy, h.Undone, h.Exempt = !step.server.entry.Inherits() || step.edit != nil, step.Policy, "", ""
				h.Checked = h.Checked && step.Result == Unchanged
			}
		}
	}
	if err := m.saveRecord(m.record); err != nil {
		return err
	}
	// Servers start only now, so that an interrupt or a server that hangs leaves nothing unwrapped.
	for _, step := range plan.steps() {
		if step.check && ctx.Err() != nil {
			step.Result, step.Reason = Failing, "interrupted before it was started (hint: mcp-sandbox sandbox-all)"
		} else if step.check {
			m.record.note(step.server.file, step.Name).Checked = m.start(ctx, step)
		}
	}
	return m.saveRecord(m.record)
}

// install makes sure that the program which entries will name is there, and is no older than this one.
func (m *migration) install(plan *Plan) error {
	if !slices.Contains(m.record.Programs, m.program) {
		m.record.Programs = append(m.record.Programs, m.program)
	}
	needed := m.program == m.keptCopy() && slices.ContainsFunc(plan.steps(), func(s *Step) bool { return s.edit != nil })
	if _, err := os.Stat(m.keptCopy()); err != nil && !needed {
		return nil
	}
	copied, err := m.keepCopy()
	if copied && m.program == m.keptCopy() {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%s is not in an installed place, so entries launch a copy of it: %s", m.self, m.program))
	}
	return err
}

// prepare stores all that the files' new entries will rely on, before any of them is written.
func (m *migration) prepare(ctx context.Context, files []*FilePlan) error {
	for _, f := range files {
		if !m.surveyed && slices.ContainsFunc(f.Steps, func(s *Step) bool { return s.policy != nil && (s.check || s.Result != Unchanged) }) {
			if err := m.sandboxes.survey(ctx, m.Progress); err != nil {
				return withHint(err, "make sure that %s is writable and its disk has room", m.state.Root)
			}
			m.surveyed = true
		}
		if len(f.edits()) > 0 {
			if err := checkWritable(f.Path); err != nil {
				f.fail(err)
			}
		}
		for _, step := range f.Steps {
			if step.policy == nil {
				continue
			}
			if err := m.store(ctx, step); err != nil {
				step.leave(err)
			} else if m.KeepWorking && step.check && step.Result == Wrapped && !m.start(ctx, step) {
				step.leave(errors.New(step.Reason))
			} else if s := step.server; step.edit != nil && (s.wrapper == nil || s.entry.Partial()) {
				m.record.note(s.file, s.Name).Spelling = s.entry.Spelling
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return m.saveRecord(m.record)
}

// store chooses the step's backend and saves its policy.
func (m *migration) store(ctx context.Context, step *Step) error {
	p, old := step.policy, step.server.policy
	if step.Result == Unchanged && (!step.check || p.Backend != "") {
		return nil
	}
	// A repair must not wait for an engine that is merely stopped.
	settled := old != nil && old.Backend != "" && choiceOf(old) == choiceOf(p)
	if !settled && !m.RewriteOnly {
		asked := choiceOf(p)
		asked.Backend = cmp.Or(asked.Backend, m.Backend)
		backend, err := m.sandboxes.choose(ctx, step.server.wants.Shape, asked)
		if err != nil {
			return err
		}
		p.Backend = backend
	}
	_, err := policy.Update(ctx, m.state, step.Policy, func(*policy.Policy) (*policy.Policy, error) { return p, nil })
	if err != nil && hint.Of(err) == "" {
		return m.stateError(err)
	}
	return err
}

func choiceOf(p *policy.Policy) sandbox.Choice {
	return sandbox.Choice{Backend: p.Backend, Image: p.Image, Runtime: p.Runtime}
}

// start starts the step's server once, and reports whether it listed its tools.
func (m *migration) start(ctx context.Context, step *Step) bool {
	s := step.server
	process := s.file.Expand(m.system, s.entry, append([]string{m.program}, step.run.Args()...))
	key := fingerprint([]string{step.Policy, process.Dir, fmt.Sprint(process.Env)}, s.Command)
	v, done := m.checked[key]
	if !done {
		fmt.Fprintf(m.Progress, "Starting %s in its sandbox\n", plain.Line(s.Name))
		v.tools, v.err = m.sandboxes.check(ctx, process, m.Progress)
		m.checked[key] = v
	}
	if v.err != nil {
		step.Result = Failing
		step.Reason = s.scrub(hint.Text(withHint(v.err, "mcp-sandbox undo %s takes it out of its sandbox", shellName(s.Name))))
		return false
	}
	step.Tools = &v.tools
	return true
}
