// Package installer judges the entries of clients' configs, and rewrites them to launch through the bridge and
// back. Each change is first a Plan, which is then printed or applied. It may import clients, bridge and internal
// packages, and never talks to an engine itself.
package installer

import (
	"context"
	"os"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/state"
)

// Installer works on one user's configs. It keeps nothing between calls, and may be used concurrently.
type Installer struct {
	state  state.Dir
	system clients.System
	// self is the CLI that is running, or the one beside the running tray.
	self    string
	environ []string
	// connect returns the bridge, as one migration is to see it.
	connect func() sandboxes
}

// New returns the installer of the user who owns dir.
func New(dir state.Dir) *Installer {
	in := &Installer{state: dir, system: clients.Host(dir.Home), self: ownCLI(), environ: os.Environ()}
	in.connect = func() sandboxes { return &realSandboxes{Installer: in} }
	return in
}

// Here returns an installer that also looks at the project around the working directory.
func (in *Installer) Here() *Installer {
	here := *in
	if dir, err := os.Getwd(); err == nil {
		here.system = in.system.From(dir)
	}
	return &here
}

func (in *Installer) lockConfigs(ctx context.Context) (unlock func(), err error) {
	return in.state.Lock(ctx, "configs")
}

// begin scans for a command that changes things, which only one may do at a time. With readOnly it takes no lock.
func (in *Installer) begin(ctx context.Context, sel Selection, readOnly bool) (j *judge, report *Report, unlock func(), err error) {
	unlock = func() {}
	if !readOnly {
		if unlock, err = in.lockConfigs(ctx); err != nil {
			return nil, nil, nil, err
		}
	}
	if j, err = in.newJudge(); err == nil {
		report, err = j.scan(sel)
	}
	if err == nil {
		err = sel.check(report)
	}
	if err != nil {
		unlock()
		return nil, nil, nil, err
	}
	return j, report, unlock, nil
}
