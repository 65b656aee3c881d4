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
	m := &migration{Installer: in, Options: opts, sel: sel, sandboxes: in.connect(), checked: map[string]startup{}}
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
