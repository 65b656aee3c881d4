package sandbox

import (
	"cmp"
	"context"
	"io"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/keeper"
	"mcp-sandbox/bridge/sandbox/parcel"
	"mcp-sandbox/internal/hint"
)

// Hooks connect a start to whoever supervises it. Only ID is required.
type Hooks struct {
	ID       string                     // names the launch in what Sweep looks at
	Created  func(backend.Handle) error // once for each sandbox, before anything runs in it; an error ends the start
	Stderr   io.Writer                  // the server's
	Event    func(string)               // what was refused, reached or not enforced
	Progress io.Writer                  // pulls and installs
}

func (h Hooks) withDefaults() Hooks {
	if h.Created == nil {
		h.Created = func(backend.Handle) error { return nil }
	}
	if h.Event == nil {
		h.Event = func(string) {}
	}
	h.Stderr, h.Progress = cmp.Or(h.Stderr, io.Discard), cmp.Or(h.Progress, io.Discard)
	return h
}

// Start runs the server in a fresh sandbox, installing it first if need be. ctx covers only the start.
func (r *Recipe) Start(ctx context.Context, hooks Hooks) (*Process, error) {
	if r.Backend == launch.E2B {
		return r.startInCloud(ctx, hooks)
	}
	if r.inputs.err != nil {
		return nil, r.inputs.err
	}
	s, err := r.openSite(ctx, hooks)
	if err != nil {
		return nil, err
	}
	p := &plan{}
	if err := s.planServer(ctx, p); err != nil {
		p.discard()
		p.releaseAfter(nil)
		return nil, err
	}
	process, err := s.boot(ctx, *p)
	p.releaseAfter(process)
	return process, err
}

// planServer fills in the plan of the server's own sandbox.
func (s *site) planServer(ctx context.Context, p *plan) (err error) {
	if s.copies, err = s.readCopies(); err != nil {
		return err
	}
	view := s.inputs.view
	p.keeper = keeper.New(s.decided(), view.Sight(), s.hooks.Event) // before the server's code is added to the view
	p.env, p.rules = s.serverVariables(), p.keeper.Egress
	p.limits, p.ttl, p.stderr, p.event = s.policy.Limits, s.TTL, s.hooks.Stderr, s.hooks.Event
	if err := s.planCommand(ctx, p, view); err != nil {
		return err
	}
	if err := s.planSecrets(p); err != nil {
		return err
	}
	if s.staged() {
		err = s.planStage(ctx, p)
	} else if s.Name != "" {
		p.home, err = s.lastingHome()
	}
	if err != nil {
		return err
	}
	s.planCommitter(ctx, p, view)
	if err := s.planKnown(p); err != nil {
		return err
	}
	if err := s.planLuggage(ctx, p); err != nil {
		return err
	}
	s.tellRefusals(slices.Concat(s.refused, view.Refused))
	return nil
}

func (s *site) tellRefusals(refusals []policy.Refusal) {
	told := map[string]bool{}
	for _, refusal := range refusals {
		if !told[refusal.Value] {
			told[refusal.Value] = true
			s.hooks.Event(hint.Text(refusal.Err(s.Name)))
		}
	}
}

func (r *Recipe) readCopies() (parcel.List, error) {
	sources, err := r.rules.Sources(r.policy, r.run, r.entry.Dir)
	if err != nil {
		return nil, err
	}
	return parcel.Read(sources)
}

// decided returns what a keeper must know of this start.
func (r *Recipe) decided() keeper.Start {
	return keeper.Start{Machine: r.machine, Run: r.run, Entry: r.entry, Rules: r.rules, Policy: r.policy, Stored: r.stored, Secrets: r.Secrets}
}
