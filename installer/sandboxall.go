package installer

import (
	"context"
	"io"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
)

// Options adjust SandboxAll.
type Options struct {
	DryRun                  bool
	Backend, Image, Runtime string
	Strict                  bool // a server gets only the hosts in its entry
	Tracked                 bool // rewrite project files that git tracks
	KeepWorking             bool // leave a server unwrapped if it fails in its sandbox
	RewriteOnly             bool // install and start nothing
	Progress                io.Writer
}

// SandboxAll wraps the selected entries. What befell each file and entry is in the plan; an error means that the
// command as a whole could not go on.
func (in *Installer) SandboxAll(ctx context.Context, sel Selection, opts Options) (*Plan, error) {
	if opts.Progress == nil {
		opts.Progress = io.Discard
	}
	j, report, unlock, err := in.begin(ctx, sel, opts.DryRun)
	if err != nil {
		return nil, err
	}
	defer unlock()
	m := &migration{sandboxes: in.connect(), checked: map[string]verdict{}, wrapPlanner: wrapPlanner{
		judge: j, Options: opts, names: j.newNames(), policies: map[string]*policy.Policy{}, steps: map[*clients.Entry]*Step{},
	}}
	if m.program, err = in.lastingPath(j.record); err != nil {
		return nil, err
	}
	plan := m.plan(report, sel)
	if opts.DryRun {
		for _, f := range plan.Files {
			f.rewrite()
		}
	} else if err := m.apply(ctx, plan, sel); err != nil {
		return nil, err
	}
	plan.describe(in.state.Home)
	plan.conclude()
	return plan, nil
}

// begin scans for a command that changes things, which only one may do at a time.
func (in *Installer) begin(ctx context.Context, sel Selection, dryRun bool) (j *judge, report *Report, unlock func(), err error) {
	if unlock = func() {}; !dryRun {
		if unlock, err = in.state.Lock(ctx, "configs"); err != nil {
			return nil, nil, nil, err
		}
	}
	if j, err = in.newJudge(); err == nil {
		if report, err = j.scan(sel); err == nil {
			err = sel.check(report)
		}
	}
	if err != nil {
		unlock()
		return nil, nil, nil, err
	}
	return j, report, unlock, nil
}

// describe fills in what is known only when all steps are done.
func (p *Plan) describe(home string) {
	// A file that was planned again has new steps, and it is those that count.
	final := map[entryID]*Step{}
	for _, s := range p.steps() {
		final[entryID{s.server.file.Path, s.Name}] = s
		if s.follows != nil {
			path := s.follows.server.file.Path
			s.Result, s.Reason = Left, "it inherits its command from "+path
			if base := final[entryID{path, s.Name}]; base != nil {
				s.Status, s.Result, s.Policy, s.policy = base.Status, base.Result, base.Policy, base.policy
			}
		}
		if s.policy != nil {
			s.Backend, s.Reach = s.policy.Backend, s.server.scrub(s.policy.Reach(home))
			s.Secrets = new(s.policy.Custody(s.server.wants.Shape.Args, s.server.wants.Env))
		}
	}
}
