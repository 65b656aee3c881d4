package installer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	access "mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// startup is how a server fared when it was started.
type startup struct {
	tools int
	err   error
	// refused has a line for each thing that it was refused, with the command that grants it.
	refused []string
}

// mustStart reports whether --keep-working makes the step depend on its server starting.
func (s *Step) mustStart() bool { return s.check && s.Result == Rewritten }

// tryFirst starts servers before their entries are touched. Their policies are stored under the lock, so that the
// next pass hands out the same names, and finds the results waiting.
func (m *sandboxAll) tryFirst(ctx context.Context) error {
	var stored []*Step
	_, err := m.pass(ctx, false, func(p pass, plan *Plan) error {
		for _, step := range plan.steps() {
			if step.mustStart() && m.store(ctx, step) == nil {
				stored = append(stored, step)
			}
		}
		if len(stored) == 0 {
			return nil
		}
		return m.saveRecord(p.planner.record)
	})
	if err != nil {
		return err
	}
	m.startAll(ctx, stored)
	return ctx.Err()
}

// checkAll starts the servers that are due, and records which worked.
func (m *sandboxAll) checkAll(ctx context.Context, plan *Plan) error {
	due := slices.DeleteFunc(plan.steps(), func(s *Step) bool { return !s.check })
	if len(due) == 0 {
		return nil
	}
	worked := m.startAll(ctx, due)
	for _, step := range due {
		if _, started := worked[step]; !started {
			step.Result, step.Reason = Failing, "interrupted before it was started (hint: mcp-sandbox sandbox-all)"
		}
	}
	unlock, err := m.state.Lock(context.WithoutCancel(ctx), configsLock)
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
		case step.hasPrefix() && !now.Sandboxed:
			*step = *newStep(step.server)
			step.Status, step.Result, step.Reason = Unsandboxed, Left, "undo took it out of its sandbox meanwhile"
		case now.Policy == step.Policy:
			rec.note(step.server).Checked = worked[step]
		}
	}
	return m.saveRecord(rec)
}

const noProjectOpen = "it was started in an empty folder: if all that it misses is a project's file, try it in that project, which it may read"

// missesProject matches a server's complaint that it finds no project, or a file that only a project has.
var missesProject = lazy.Regexp(`(?i)\b(no|not a|(cannot|can't|could not|couldn't|unable to) (find|locate))\b[\w .'"` + "`" + `]{0,30}` +
	`(\b(project root|workspace root|git repository|package\.json)\b|\w\.config\.[{\w])|ENOENT: [^'\n]*'[^'\n]*/` + sandbox.EmptyPrefix)

// start starts the step's server once, as number n of total, and reports whether it listed its tools.
func (m *sandboxAll) start(ctx context.Context, step *Step, n, total int) bool {
	s := step.server
	command := append([]string{m.program}, step.run.Args()...)
	process := m.process(s, command)
	key := fingerprint([]string{step.Policy, process.Dir, fmt.Sprint(process.Env)}, s.Command)
	m.checking.Lock()
	v, done := m.checked[key]
	m.checking.Unlock()
	if !done {
		m.Progress.Begin(n, total, "Starting %s in its sandbox", s.Name)
		began := time.Now()
		if m.additions != nil {
			v.tools, v.err = m.checkNew(ctx, s, command)
		} else {
			v.tools, v.err = m.sandboxes.check(ctx, process, m.Progress)
		}
		v.refused = m.refusedSince(began, step.Policy)
		m.checking.Lock()
		m.checked[key] = v
		m.checking.Unlock()
	}
	note := func(line string) {
		if line = s.scrub(line); !slices.Contains(step.Notes, line) {
			step.Notes = append(step.Notes, line)
		}
	}
	for _, line := range v.refused {
		note(line)
	}
	if v.err == nil {
		step.Tools = &v.tools
		if past, _ := access.Read(m.state, step.Policy); past.Browser != "" {
			note(past.Browser)
		}
		_ = access.NoteFailure(m.state, step.Policy, "") // the plan has the result either way
		return true
	}
	if m.additions != nil { // there is no entry to undo, and others with that policy have not failed
		step.failure = v.asAddition(s)
		return false
	}
	_, neverRan := errors.AsType[*driver.MountError](v.err)
	if p, err := policy.Load(m.state, step.Policy); err == nil && !neverRan && p.ProjectAccess() != "" && !filepath.IsAbs(process.Dir) {
		if len(v.refused) == 0 && !m.KeepWorking && missesProject().MatchString(v.err.Error()) {
			step.Reason = "not checked: it seems to need a project"
			note("it was started in an empty folder, so try it in your project, which it may read: " + v.err.Error())
			return false
		}
		note(noProjectOpen)
	}
	if ctx.Err() == nil { // an interrupt is not the server's failure
		_ = access.NoteFailure(m.state, step.Policy, s.scrub(v.err.Error()))
	}
	step.Result = Failing
	step.Reason = s.scrub(hint.Text(hint.Default(v.err, "mcp-sandbox undo %s takes it out of its sandbox", shellName(s.Name))))
	return false
}

// refusedSince describes the refusals of the server called name on which the user has yet to decide, oldest first.
func (m *sandboxAll) refusedSince(since time.Time, name string) (lines []string) {
	p, err := policy.Effective(m.state, name)
	if err != nil {
		return nil // its start has failed on that
	}
	past, _ := access.Read(m.state, name) // show reports that
	for _, b := range slices.Backward(past.Standing(p)) {
		line := "as it started, it was refused " + b.String()
		if command := b.Command(name); command != "" {
			line += "\nto grant it: " + command
		}
		if !b.At.Before(since) {
			lines = append(lines, line)
		}
	}
	return lines
}

// notStarted goes before what whyNotStart says.
const notStarted = "not started: "

// whyNotStart returns "" for a server that is to be started once.
func (p *planner) whyNotStart(s *Server) string {
	file, added := s.file, p.system.Drafts != nil
	if added {
		file = inProject(file, p.state.Home) // any folder will do, since nothing is started here
	}
	switch lacks := file.Expand(p.system, s.entry, s.Command).Lacks(); {
	case s.Disabled:
		return "it is disabled"
	case s.file.Scope == clients.Project && !added: // a new entry is the user's own choice
		return "it belongs to a project"
	case p.RewriteOnly:
		return "its first launch prepares it"
	case lacks != "":
		return "it needs " + lacks
	case s.entry.Section != "" && !isDir(s.entry.Section):
		return "its project is gone"
	case s.wants.Dir == "" && relativeCode(s.wants.Command):
		return "its code is in whichever folder the client starts it from"
	}
	return ""
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func relativeCode(command launch.Command) bool {
	relative := func(path string) bool {
		return path != "" && !filepath.IsAbs(path) && !strings.HasPrefix(path, "${") && !strings.HasPrefix(path, "~")
	}
	return relative(command.Script) || strings.ContainsAny(command.Program, `/\`) && relative(command.Program)
}
