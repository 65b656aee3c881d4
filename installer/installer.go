// Package installer scans the entries of clients' configs, and rewrites them to launch through the bridge and
// back. Each change is first a Plan, which is then printed or applied. It never talks to an engine itself.
package installer

import (
	"context"
	"os"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/executable"
	"mcp-sandbox/internal/state"
)

// Installer works on one user's configs. It keeps nothing between calls, and may be used concurrently.
type Installer struct {
	state  state.Dir
	system clients.System
	// self is the CLI that is running, or the one beside the running tray.
	self    string
	environ []string
	// connect returns the bridge, as one sandbox-all is to see it.
	connect func() sandboxes
}

// New returns the installer of the user who owns dir. It also looks at the project around the working directory.
func New(dir state.Dir) *Installer {
	in := &Installer{state: dir, system: clients.Host(dir.Home), self: executable.Own(), environ: os.Environ()}
	if cwd, err := os.Getwd(); err == nil {
		in.system = in.system.From(cwd)
	}
	in.connect = func() sandboxes { return &realSandboxes{Installer: in} }
	return in
}

// Executable returns what finds this user's CLI.
func (in *Installer) Executable() executable.Locator {
	return executable.Locator{Self: in.self, State: in.state, System: in.system}
}

// System returns what decides where this user's configs are.
func (in *Installer) System() clients.System { return in.system }

// Rules returns what no server of this user may be given. They are usable even with an error, which is the settings'.
func (in *Installer) Rules() (*files.Rules, error) {
	m, err := machine.New(in.state, in.environ)
	return files.NewRules(in.state, clients.UserPaths(in.system), m.PathFolders()), err
}

// configsLock is held by whichever command is changing configs or the record.
const configsLock = "configs"

// begin scans for a command that changes things, which only one may do at a time. With readOnly it takes no lock.
func (in *Installer) begin(ctx context.Context, sel Selection, readOnly bool) (sc *scanner, report *Report, unlock func(), err error) {
	unlock = func() {}
	if !readOnly {
		if unlock, err = in.state.Lock(ctx, configsLock); err != nil {
			return nil, nil, nil, err
		}
	}
	if sc, report, err = in.firstScan(sel); err == nil {
		err = sel.check(report)
	}
	if err != nil {
		unlock()
		return nil, nil, nil, err
	}
	return sc, report, unlock, nil
}
