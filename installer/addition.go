package installer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy/trial"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/clients"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/wipe"
)

// Addition is a server that is to go into a config.
type Addition struct {
	clients.Source
	Server newentry.Server
}

// SandboxNew is SandboxAll for entries that are in no config yet. They are planned from drafts in memory, and written,
// sandboxed, only once each server has started. With an error none is written, and no policy has changed.
func (in *Installer) SandboxNew(ctx context.Context, additions []Addition, opts Options) (*Plan, error) {
	opts.KeepWorking = !opts.RewriteOnly // which is to start a server before its entry is touched
	m := &sandboxAll{Installer: new(*in), Options: opts, sandboxes: in.connect(), checked: map[string]startup{}, additions: map[string][]newentry.Server{}}
	for _, a := range additions {
		path := peek.Resolved(a.Path)
		m.additions[path], m.sel.Names = append(m.additions[path], a.Server), append(m.sel.Names, a.Server.Name)
		raw, _, err := withServers(clients.ReadOrEmpty(in.system, a.Path, a.Client), m.additions[path])
		if err != nil {
			return nil, err
		}
		m.system.Drafts = slices.Insert(m.system.Drafts, 0, clients.Draft{Source: a.Source, Raw: raw}) // the first for a path counts
	}
	m.sel.Only = func(s *Server) bool { return m.addition(s).Name != "" }
	plan, err := m.runNew(ctx)
	if err != nil {
		return nil, errors.Join(err, m.discard(context.WithoutCancel(ctx)))
	}
	for _, step := range plan.steps() {
		step.Result, step.edit = Added, nil // the edit was of a draft
	}
	plan.describe(in.state)
	plan.conclude()
	return plan, nil
}

// addition returns what an entry is the draft of, or the zero value.
func (m *sandboxAll) addition(s *Server) newentry.Server {
	for _, added := range m.additions[peek.Resolved(s.file.Path)] {
		if added.Name == s.Name && s.entry.Section == "" {
			return added
		}
	}
	return newentry.Server{}
}

func (m *sandboxAll) runNew(ctx context.Context) (*Plan, error) {
	m.trials = map[string]*trial.Trial{}
	plan, err := m.pass(ctx, true, func(p pass, plan *Plan) error {
		if err := cmp.Or(plan.whyNotAdd(), m.whyNotTry(plan)); err != nil || m.DryRun {
			return err
		}
		return p.ready(ctx, plan)
	})
	if err != nil || m.DryRun {
		return plan, err
	}
	if err := m.tryFirst(ctx); err != nil {
		return nil, err
	}
	return m.pass(ctx, false, func(p pass, plan *Plan) error { return p.apply(ctx, plan) })
}

// whyNotAdd says why one of the plan's new entries cannot be written sandboxed, or returns nil.
func (p *Plan) whyNotAdd() error {
	for _, f := range p.Files {
		if f.Error != "" {
			return errors.New(f.Error)
		}
		for _, step := range f.Steps {
			switch s := step.server; {
			case s.Status == Remote:
			case s.prefix != nil || s.conversion != nil: // its author, and not the user, would choose what it gets
				return hint.With(fmt.Errorf("%s launches mcp-sandbox itself", s.Name), "give only the server's own command")
			case s.unfit != nil:
				return fmt.Errorf("%s cannot be sandboxed: %s", s.Name, s.scrub(hint.Text(s.unfit)))
			case step.edit == nil || step.Result != Rewritten:
				return fmt.Errorf("%s cannot be added: %s", s.Name, step.Reason)
			}
		}
	}
	return nil
}

// whyNotTry objects to a new entry that would be written without having started, unless the user has asked for that.
func (m *sandboxAll) whyNotTry(plan *Plan) error {
	for _, step := range plan.steps() {
		if step.policy != nil && !step.check && !m.RewriteOnly && !m.addition(step.server).Unfinished {
			return hint.With(fmt.Errorf("%s cannot be tried: %s", step.Name, strings.TrimPrefix(step.Reason, notStarted)),
				"correct its entry, or add it without starting it (--rewrite-only)")
		}
	}
	return nil
}

// markSecrets has each policy say where its new entry has the secrets that a launch could not tell by their look.
func (m *sandboxAll) markSecrets(plan *Plan) {
	for _, step := range plan.steps() {
		for _, at := range secret.MarksOf(m.addition(step.server).Secrets, step.server.Command, step.server.entry.Env) {
			if step.policy != nil && !slices.Contains(step.policy.Masked, at) {
				step.policy.Masked = append(slices.Clip(step.policy.Masked), at)
			}
		}
	}
}

// inProject returns the file of a new entry as its client reads it with a project open, if it belongs to none.
func inProject(file *clients.File, dir string) *clients.File {
	source := file.Source
	source.Project = cmp.Or(source.Project, dir)
	return &clients.File{Source: source}
}

// checkNew starts a new entry's server. If that names the open project, an empty folder stands for it.
func (m *sandboxAll) checkNew(ctx context.Context, s *Server, command []string) (int, error) {
	empty, err := sandbox.MakeEmptyProject()
	if err != nil {
		return 0, err
	}
	defer wipe.Folder(empty)
	process := inProject(s.file, empty).Expand(m.system, s.entry, command)
	process.Dir = cmp.Or(process.Dir, s.file.Project, empty)
	tools, err := m.sandboxes.check(ctx, process, m.Progress)
	if err != nil && s.file.Expand(m.system, s.entry, command).Lacks() != "" {
		err = hint.With(fmt.Errorf("%v\nan empty folder stood for the open project", err), "if it needs a real one, add it without starting it (--rewrite-only)")
	}
	return tools, err
}

// asAddition is the error for a new entry whose server did not start. Its policy will be gone, so allow cannot come next.
func (v startup) asAddition(s *Server) error {
	next := hint.Of(v.err)
	if next == "" || strings.Contains(next, "mcp-sandbox allow") || strings.Contains(next, "grant") || len(v.refused) > 0 {
		next = "if it lacks a setting, add that to its variables (--env); if it lacks access or a project, add it without starting it (--rewrite-only), and then grant that"
	}
	lines := append([]string{s.Name + " was not added, as it did not start in its sandbox: " + v.err.Error()}, v.refused...)
	return hint.With(errors.New(s.scrub(strings.Join(lines, "\n"))), "%s", s.scrub(next))
}

// withServers returns the bytes of a config with new entries, and what had to be made for them.
func withServers(file *clients.File, servers []newentry.Server) ([]byte, clients.Made, error) {
	if err := cmp.Or(file.Err, configfile.CheckWritable(file.Path)); err != nil {
		return nil, clients.Made{}, err
	}
	amendments := make([]clients.Amendment, len(servers))
	for i, s := range servers {
		var err error
		if amendments[i], err = s.Amendment(file); err != nil {
			return nil, clients.Made{}, err
		}
	}
	return file.Amend(amendments, clients.Made{})
}

// commitNew writes the plan's new entries, each with its step's command, and then calls record. If any of that fails,
// it takes them out again.
func (sc *scanner) commitNew(ctx context.Context, plan *Plan, additions map[string][]newentry.Server, record func() error) (err error) {
	for _, f := range plan.Files {
		servers := slices.Clone(additions[peek.Resolved(f.Path)])
		for i, s := range servers {
			at := slices.IndexFunc(f.Steps, func(step *Step) bool { return step.Name == s.Name })
			if at < 0 {
				return fmt.Errorf("%s:1: %s would not read an entry %q there", f.Path, f.config.Client.Name, s.Name)
			}
			if edit := f.Steps[at].edit; edit != nil { // only a remote server has none
				servers[i].Command = edit.Command
			}
		}
		var (
			before, after []byte
			made          clients.Made
		)
		err = sc.change(ctx, f, f.Path, func(file *clients.File) (_ []byte, err error) {
			before = file.Raw
			after, made, err = withServers(file, servers)
			return after, err
		})
		if err != nil {
			return err
		}
		takeOut := func(file *clients.File) (raw []byte, err error) {
			if bytes.Equal(file.Raw, after) {
				return before, nil
			}
			var removals []clients.Amendment
			for _, s := range servers {
				removals = append(removals, clients.Amendment{Keys: file.Layout().Table, Value: document.NewTable(s.Name), Remove: true})
			}
			raw, _, err = file.Amend(removals, made)
			return raw, err
		}
		defer func() {
			if err == nil {
				return
			}
			if failed := sc.change(context.WithoutCancel(ctx), f, f.Path, takeOut); failed != nil {
				err = fmt.Errorf("%w\nand what was added to another config could not be taken out: %v", err, failed)
			}
		}()
	}
	return record()
}

// discard takes back what was stored for additions that were not written.
func (m *sandboxAll) discard(ctx context.Context) error {
	if len(m.trials) == 0 {
		return nil
	}
	unlock, err := m.state.Lock(ctx, configsLock)
	if err != nil {
		return err
	}
	defer unlock()
	rec, err := m.loadRecord()
	if err != nil {
		return err
	}
	for name, t := range m.trials {
		if t.New() && slices.ContainsFunc(rec.Entries, func(h *history) bool { return h.Sandboxed && h.Policy == name }) {
			continue // another command has added the same server meanwhile
		}
		if err = errors.Join(err, t.Discard()); t.New() {
			delete(rec.Policies, name)
		}
	}
	return errors.Join(err, m.saveRecord(rec))
}
