package installer

import (
	"context"
	"io"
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
	m := &migration{Installer: in, Options: opts, sel: sel, sandboxes: in.connect(), checked: map[string]verdict{}}
	run := m.run
	if opts.DryRun {
		run = m.preview
	}
	plan, err := run(ctx)
	if err != nil {
		return nil, err
	}
	plan.describe(in.state.Home)
	plan.conclude()
	return plan, nil
}

func (in *Installer) lockConfigs(ctx context.Context) (unlock func(), err error) {
	return in.state.Lock(ctx, "configs")
}

// begin scans for a command that changes things, which only one may do at a time.
func (in *Installer) begin(ctx context.Context, sel Selection, dryRun bool) (j *judge, report *Report, unlock func(), err error) {
	if unlock = func() {}; !dryRun {
		if unlock, err = in.lockConfigs(ctx); err != nil {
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
		final[s.server.id()] = s
		if s.follows != nil {
			path := s.follows.server.file.Path
			s.Result, s.Reason = Left, "it inherits its command from "+path
			if base := final[s.follows.server.id()]; base != nil {
				s.Status, s.Result, s.Policy, s.policy = base.Status, base.Result, base.Policy, base.policy
			}
		}
		if s.policy != nil {
			s.Backend, s.Reach = s.policy.Backend, s.server.scrub(s.policy.Reach(home))
			s.Secrets = new(s.policy.Custody(s.server.wants.Shape.Args, s.server.wants.Env))
		}
	}
}
