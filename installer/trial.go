package installer

import (
	"context"
	"fmt"
	"slices"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// verdict is how a server fared when it was started.
type verdict struct {
	tools int
	err   error
}

// onTrial reports whether --keep-working makes the step depend on its server starting.
func (s *Step) onTrial() bool { return s.check && s.Result == Wrapped }

// tryFirst starts servers before their entries are touched. Their policies are stored under the lock, so that the
// next pass hands out the same names, and finds the verdicts waiting.
func (m *migration) tryFirst(ctx context.Context) error {
	var stored []*Step
	_, err := m.pass(ctx, false, func(p pass, plan *Plan) error {
		for _, step := range plan.steps() {
			if step.onTrial() && m.store(ctx, step) == nil {
				stored = append(stored, step)
			}
		}
		if len(stored) == 0 {
			return nil
		}
		return m.saveRecord(p.record)
	})
	if err != nil {
		return err
	}
	for _, step := range stored {
		if ctx.Err() == nil {
			m.start(ctx, step)
		}
	}
	return ctx.Err()
}

// checkAll starts the servers that are due, and records which worked.
func (m *migration) checkAll(ctx context.Context, plan *Plan) error {
	due := slices.DeleteFunc(plan.steps(), func(s *Step) bool { return !s.check })
	if len(due) == 0 {
		return nil
	}
	worked := map[*Step]bool{}
	for _, step := range due {
		if ctx.Err() != nil {
			step.Result, step.Reason = Failing, "interrupted before it was started (hint: mcp-sandbox sandbox-all)"
		} else {
			worked[step] = m.start(ctx, step)
		}
	}
	unlock, err := m.lockConfigs(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer unlock()
	rec, err := m.loadRecord()
	if err != nil {
		return err
	}
	for _, step := range due {
		switch now := rec.past(step.server); {
		case step.wraps() && !now.Wrapped:
			*step = *newStep(step.server)
			step.Status, step.Result, step.Reason = Unsandboxed, Left, "undo took it out of its sandbox meanwhile"
		case now.Policy == step.Policy:
			rec.note(step.server).Checked = worked[step]
		}
	}
	return m.saveRecord(rec)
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
