package guard

import (
	"cmp"
	"errors"

	"mcp-sandbox/installer"
	"mcp-sandbox/internal/hint"
)

var errChanged = hint.With(errors.New("its entry has changed since you were told of it"), "look at it again: mcp-sandbox scan")

// selects picks e only while it is the command that the user was shown.
func (e Entry) selects(s *installer.Server) bool {
	return s.Name == e.Name && s.Project == e.Project && s.Fingerprint == e.fingerprint
}

// Selection selects e alone, and nothing once its command has changed.
func (e Entry) Selection() installer.Selection {
	return installer.Selection{Client: e.Client, Config: e.Path, Only: e.selects}
}

// begin marks work that changes configs. Call the result when it is done.
func (g *Guard) begin() (end func()) {
	g.work.RLock()
	return func() {
		g.work.RUnlock()
		g.lookSoon()
	}
}

// Sandbox does `sandbox-all` for one entry, and tells the user the result.
func (g *Guard) Sandbox(e Entry) {
	defer g.begin()()
	plan, err := g.sandboxAll("--client", e.Client, "--config", e.Path, "--only", installer.RowKey(e.Project, e.fingerprint), "--", e.Name)
	if err == nil && len(plan.Files) == 0 {
		err = errChanged
	}
	if err != nil {
		g.Fail("Could not sandbox "+short(e.Name), err)
	} else {
		g.Notify(outcome(plan))
	}
}

// SandboxAll does `sandbox-all`, and tells the user the result.
func (g *Guard) SandboxAll() {
	defer g.begin()()
	if plan, err := g.sandboxAll(); err != nil {
		g.Fail("Could not sandbox your servers", err)
	} else {
		g.Notify(outcome(plan))
	}
}

// Ignore does `exempt` for one entry, and tells the user if that fails.
func (g *Guard) Ignore(e Entry) {
	defer g.begin()()
	selected, err := g.installer.Exempt(g.ctx, e.Selection(), true)
	if err == nil && len(selected.Files) == 0 {
		err = errChanged
	}
	if err != nil {
		g.Fail("Could not ignore "+short(e.Name), err)
	}
}

// sandboxUnasked only rewrites: the user has approved nothing, so nothing is installed or started.
// It returns the failures. Success is for the next scan to find.
func (g *Guard) sandboxUnasked(entries []Entry) (failures []Event) {
	g.work.RLock() // not begin: the look that follows comes with the failures
	defer g.work.RUnlock()
	for len(entries) > 0 && g.auto.Load() {
		// A scan lists a file's entries together, and they are rewritten in one write.
		n := 1
		for n < len(entries) && entries[n].Path == entries[0].Path {
			n++
		}
		failures, entries = append(failures, g.sandboxFile(entries[:n])...), entries[n:]
	}
	return failures
}

func (g *Guard) sandboxFile(entries []Entry) (failures []Event) {
	path, byPlace := entries[0].Path, map[place]Entry{}
	for _, e := range entries {
		byPlace[e.place()] = e
	}
	sel := entries[0].Selection()
	sel.Only = func(s *installer.Server) bool {
		return byPlace[place{path, s.Project, s.Name}].selects(s) && wanted(s.Status, s.Fixable, s.Undone) // undo or exempt may have come first
	}
	fail := func(e Entry, reason string) {
		e.Reason = reason
		failures = append(failures, Event{Failed, e})
	}
	plan, err := g.installer.SandboxAll(g.ctx, sel, installer.Options{RewriteOnly: true, ByGuard: true})
	if err != nil {
		for _, e := range entries {
			fail(e, hint.Text(err))
		}
		return failures
	}
	for _, file := range plan.Files {
		for _, step := range file.Steps {
			if step.Status.Flagged() {
				fail(byPlace[place{path, step.Project, step.Name}], cmp.Or(file.Error, step.Reason))
			}
		}
	}
	return failures
}
