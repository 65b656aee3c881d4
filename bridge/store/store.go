// Package store installs a server's packages once, at a recorded version, into a folder that launches then see
// read-only. It runs nothing itself: its caller runs each job in a sandbox. It imports only bridge/address,
// bridge/launch, bridge/wire and internal packages.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/state"
)

const format = 1

// Job is a command to run in a sandbox that has no secrets and none of the user's files.
type Job struct {
	Dir   string // to be writable at wire.StoreDir, and the working directory
	Argv  []string
	Env   []string
	Files map[string][]byte // for wire.RunDir

	Mounts []wire.Mount   // further folders, all of the store's own making
	Hosts  []address.Host // the user's registries, which it may reach wherever they are
	Named  []address.Host // those of the entry, which may be local only if its policy says so
}

// Store holds the packages of one launch shape, for one runtime.
type Store struct {
	State   state.Dir
	Shape   launch.Shape
	Runtime string // names what the packages' compiled parts must fit
	Source  Source // for Python code on this machine

	// These are needed only to install.
	Npmrc    func() (Npmrc, error)
	Indexes  func() (Indexes, error)
	Reach    func(hosts, named []address.Host) (http.RoundTripper, error) // under the rules of a Job with those hosts
	Run      func(ctx context.Context, job Job) (output string, err error)
	Progress io.Writer
}

// Installed is a store that is ready.
type Installed struct {
	Dir string // on the host
	Bin string // the name of the program, which is in Programs

	Programs string // a folder in the sandbox
}

// pin records what the shape's packages resolved to. All runtimes share it.
type pin struct {
	Format   int      `toml:"format"`
	Asked    []string `toml:"asked"`
	Packages []string `toml:"packages" comment:"Launches stay on these versions."`
	Bin      string   `toml:"bin"`
	Inputs   string   `toml:"inputs,omitempty" comment:"A digest of the project's files that name its dependencies."`
}

func (p pin) version() string { return digest(append([]string{p.Inputs}, p.Packages...)...) }

func digest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (s Store) key() string {
	shape, py := s.Shape, s.Shape.Python
	parts := slices.Concat(shape.Packages, []string{shape.Bin, shape.Registry})
	if shape.Kind == launch.NPM {
		return launch.SafeName(launch.PackageName(shape.Packages[0])) + "-" + digest(parts...)
	}
	parts = slices.Concat(parts, []string{string(shape.Kind), shape.Version, s.Source.Origin}, py.Indexes, py.Links, py.Resolve, py.Sync)
	return launch.SafeName(s.title()) + "-" + digest(parts...)
}

func (s Store) path(elem string) string { return s.State.Path("store", s.key(), elem) }

func (s Store) installed(p pin) Installed {
	ready := Installed{Dir: s.path(p.version() + "-" + digest(s.Runtime)), Bin: p.Bin, Programs: venv + "/bin"}
	if s.Shape.Kind == launch.NPM {
		ready.Programs = wire.StoreDir + "/node_modules/.bin"
	}
	return ready
}

// find returns the pin, if there is one, and whether it is installed for this runtime.
func (s Store) find() (p pin, ready bool, err error) {
	if err := state.ReadTOML(s.path("pin.toml"), format, &p); errors.Is(err, fs.ErrNotExist) {
		return pin{}, false, nil
	} else if err != nil {
		return pin{}, false, err
	}
	if p.Inputs != s.Source.inputs() {
		return pin{}, false, nil
	}
	_, err = os.Stat(s.installed(p).Dir)
	return p, err == nil, nil
}

// Prepare returns the store, installing it first if need be.
func (s Store) Prepare(ctx context.Context) (Installed, error) {
	if p, ready, err := s.find(); ready || err != nil {
		return s.installed(p), err
	}
	unlock, err := s.State.Lock(ctx, "store-"+s.key())
	if err != nil {
		return Installed{}, err
	}
	defer unlock()
	p, ready, err := s.find()
	if ready || err != nil {
		return s.installed(p), err
	}
	return s.install(ctx, p)
}

// install fills a folder of its own and then moves it into place, so that a store is whole or absent.
func (s Store) install(ctx context.Context, p pin) (Installed, error) {
	parent, err := s.State.Mkdir("store", s.key())
	if err != nil {
		return Installed{}, err
	}
	leftovers, _ := os.ReadDir(parent)
	for _, entry := range leftovers {
		if strings.HasPrefix(entry.Name(), "partial-") {
			RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
	dir, err := os.MkdirTemp(parent, "partial-")
	if err != nil {
		return Installed{}, err
	}
	defer RemoveAll(dir)
	install := s.installPython
	if s.Shape.Kind == launch.NPM {
		install = s.installNPM
	}
	if p, err = install(ctx, dir, p); err != nil {
		return Installed{}, err
	}
	p.Format, p.Inputs = format, s.Source.inputs()
	ready := s.installed(p)
	if err := os.Rename(dir, ready.Dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return Installed{}, err
	}
	return ready, state.WriteTOML(s.path("pin.toml"), p)
}

// RemoveAll removes a folder that a sandbox wrote, which may hold folders without write permission.
func RemoveAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
