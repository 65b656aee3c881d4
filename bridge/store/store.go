// Package store installs a server's packages once, at a recorded version, into a folder that launches then see
// read-only. It runs nothing itself: its caller runs each job in a sandbox.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

const (
	format  = 1
	partial = "partial-"  // starts the name of a folder that is being filled or removed
	damaged = ".damaged-" // follows the name of a store that was replaced while a sandbox had it
)

// Refused begins a line that Run adds to a failed job's output, for a host that the job was refused.
const Refused = "mcp-sandbox: the install was refused"

// Job is a command to run in a sandbox that has no secrets and none of the user's files.
type Job struct {
	Dir   string // to be writable at wire.StoreDir, and the working directory
	Argv  []string
	Env   []string
	Files map[string][]byte // for wire.RunDir

	Mounts []wire.Mount   // further folders, all of the store's own making
	Hosts  []network.Host // the user's registries, which it may reach wherever they are
	Named  []network.Host // those of the entry, which may be local only if its policy says so

	// Sealed, if not 0, is how long a job may run that is no installer's. It has no network, and Dir is read-only.
	Sealed time.Duration
}

// ExitError is how Run says that a job ran, and failed.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Store holds the packages of one command, for one interpreter.
type Store struct {
	State       state.Dir
	Command     launch.Command
	Interpreter string // names what the packages' compiled parts must fit
	User        string // the server's name, if it has one
	Source      Source // for Python code on this machine

	// The user's registries.
	Npmrc   func() (machine.Npmrc, error)
	Indexes func() (machine.Indexes, error)

	// These are needed only to install.
	Reach    func(hosts, named []network.Host) (http.RoundTripper, error) // under the rules of a Job with those hosts
	Run      func(ctx context.Context, job Job) (output string, err error)
	Progress io.Writer
	Compiles bool // see CompileCache
}

// Installed is a store that is ready.
type Installed struct {
	Dir string // on the host
	Bin string // the name of the program, which is in Programs

	Fresh   bool   // it was installed just now
	Release func() // to be called once no sandbox has it
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (s Store) key() string {
	command, py := s.Command, s.Command.Python
	parts := slices.Concat(command.Packages, []string{command.Bin, command.Registry})
	if command.Kind == launch.NPM {
		return launch.SafeName(launch.PackageName(command.Packages[0])) + "-" + digest(parts...)
	}
	parts = slices.Concat(parts, []string{string(command.Kind), command.Version, s.Source.Origin}, py.Indexes, py.Links, py.Resolve, py.Sync)
	return launch.SafeName(s.title()) + "-" + digest(parts...)
}

func (s Store) path(elem string) string { return s.State.Path("store", s.key(), elem) }

// lock keeps other installs of the same packages waiting.
func (s Store) lock(ctx context.Context) (unlock func(), err error) {
	return s.State.Lock(ctx, "store-"+s.key())
}

func (s Store) installed(p versions) Installed {
	return Installed{Dir: s.path(p.version() + "-" + digest(s.Interpreter)), Bin: p.Bin}
}

// Programs returns the folder in a sandbox that has the programs of its store.
func Programs(kind launch.Kind) string {
	if kind == launch.NPM {
		return wire.StoreDir + "/node_modules/.bin"
	}
	return venv + "/bin"
}

// find returns the locked versions, and their store if that is installed for this interpreter and whole.
func (s Store) find(ctx context.Context) (p versions, ready Installed, err error) {
	if p, err = s.readLocked(); err != nil || p.Format == 0 {
		return p, ready, err
	}
	if ready, err = s.hold(ctx, p); err != nil {
		return p, ready, err
	}
	if _, err := os.Stat(ready.Dir); err != nil || s.damage(p) != nil {
		ready.Release()
		return p, Installed{}, nil
	}
	return p, ready, nil
}

// Prepare returns the store, installing it first if need be.
func (s Store) Prepare(ctx context.Context) (Installed, error) {
	_, ready, err := s.find(ctx)
	if err == nil && ready.Dir == "" {
		ready, err = s.installOnce(ctx)
	}
	if err == nil {
		_ = s.noteUse(ready) // on a full disk the server still runs, and at worst is installed again
	}
	return ready, err
}

func (s Store) installOnce(ctx context.Context) (Installed, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Installed{}, err
	}
	defer unlock()
	p, ready, err := s.find(ctx)
	if ready.Dir != "" || err != nil {
		return ready, err
	}
	if _, err := os.Stat(s.installed(p).Dir); err == nil {
		fmt.Fprintf(s.Progress, "the store of %s is damaged, and will be installed again: %v\n", s.describe(p), s.damage(p))
	}
	if p, ready, err = s.install(ctx, p); err != nil {
		return Installed{}, err
	}
	if err := s.writeLocked(p); err != nil {
		ready.Release()
		return Installed{}, err
	}
	fmt.Fprintf(s.Progress, "installed %s; launches stay on this version\n", s.describe(p))
	ready.Fresh = true
	return ready, nil
}

// install fills a folder of its own and then moves it into place, so that a store is whole or absent. One that is
// there already stays, unless it is damaged.
func (s Store) install(ctx context.Context, p versions) (versions, Installed, error) {
	parent, err := s.State.Mkdir("store", s.key())
	if err != nil {
		return p, Installed{}, err
	}
	leftovers, _ := os.ReadDir(parent)
	for _, entry := range leftovers {
		if strings.HasPrefix(entry.Name(), partial) {
			wipe.Folder(filepath.Join(parent, entry.Name()))
		}
	}
	dir, err := os.MkdirTemp(parent, partial)
	if err != nil {
		return p, Installed{}, err
	}
	defer wipe.Folder(dir)
	if p, err = s.fill(ctx, dir, p); err != nil {
		return p, Installed{}, err
	}
	if err := s.relocate(dir, filepath.Join(peek.Resolved(parent), filepath.Base(s.installed(p).Dir))); err != nil {
		return p, Installed{}, err
	}
	s.compile(ctx, dir, p.Bin)
	if err := takeInventory(dir); err != nil {
		return p, Installed{}, err
	}
	if old := s.installed(p); cmp.Or(old.Audit(), s.damage(p)) != nil {
		if err := discard(s.State, old.Dir); err != nil {
			return p, Installed{}, err
		}
	}
	ready, err := s.hold(context.WithoutCancel(ctx), p) // the packages are whole, even if the client gave up on the cache
	if err != nil {
		return p, Installed{}, err
	}
	if _, absent := os.Stat(ready.Dir); absent != nil {
		if err := os.Rename(dir, ready.Dir); err != nil {
			ready.Release()
			return p, Installed{}, err
		}
	}
	return p, ready, nil
}

// fill installs into dir the versions that p has, or with no versions the newest, and returns those.
func (s Store) fill(ctx context.Context, dir string, p versions) (versions, error) {
	install := s.installPython
	if s.Command.Kind == launch.NPM {
		install = s.installNPM
	}
	p, err := install(ctx, dir, p)
	p.Format, p.Inputs, p.From = format, s.Source.inputs(), s.registries()
	return p, err
}
