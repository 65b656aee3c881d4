package policy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const format = 1

// ErrNone means that a name has no policy.
var ErrNone = errors.New("no policy")

// Path returns the file of the policy called name.
func Path(dir state.Dir, name string) string { return dir.Path("servers", name+".toml") }

// Load reads the policy called name.
func Load(dir state.Dir, name string) (*Policy, error) {
	if err := launch.CheckName(name); err != nil {
		return nil, hint.With(err, "the names are those of the files in %s", dir.Path("servers"))
	}
	var p Policy
	path := Path(dir, name)
	err := state.ReadTOML(path, format, &p)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNone(dir, name)
	}
	if err != nil {
		return nil, err
	}
	if p.Home == "" { // which every later release writes
		p.Limits = p.Limits.withoutFirstDefaults()
	}
	p.Limits = p.Limits.withDefaults()
	if err := p.validate(); err != nil {
		return nil, hint.With(fmt.Errorf("%s: %w", path, err), "correct that file")
	}
	for i, path := range p.DeniedPaths {
		if filepath.IsAbs(path) {
			p.DeniedPaths[i] = filepath.Clean(path)
		}
	}
	p.followHome(dir.Home)
	return &p, nil
}

// Effective is Load, Under this machine's policy.
func Effective(dir state.Dir, name string) (*Policy, error) {
	p, err := Load(dir, name)
	if err != nil {
		return nil, err
	}
	ceiling, err := system.Load(dir.Home)
	if err != nil {
		return nil, err
	}
	return p.Under(ceiling), nil
}

func (p *Policy) validate() error {
	if err := p.Net.Set(string(p.Net)); err != nil {
		return fmt.Errorf("net: %w", err)
	}
	if l := p.Limits; l.Memory < 16<<20 || !(l.CPUs >= 0.01) || l.Processes < 1 {
		return errors.New("limits must be at least 16MiB of memory, 0.01 cpus and 1 process")
	}
	if slices.Contains(p.Listen, 0) {
		return errors.New("listen: a port is a number from 1 to 65535")
	}
	if !slices.Contains([]PinMode{"", PinWarn, PinChanged, PinStrict}, p.Pins) {
		return fmt.Errorf("pins: %q is not warn, changed or strict", p.Pins)
	}
	if !slices.Contains([]Access{"", Read, Write, Denied}, p.OpenProject) {
		return fmt.Errorf("open_project: %q is not read, write or denied", p.OpenProject)
	}
	if !slices.Contains([]Access{"", Read, Denied}, p.GitSupport) {
		return fmt.Errorf("git_support: %q is not read or denied", p.GitSupport)
	}
	for _, route := range p.Secrets {
		if err := route.Validate(); err != nil {
			return fmt.Errorf("secret: %w", err)
		}
	}
	paths := slices.DeleteFunc(slices.Clone(p.DeniedPaths), isAnywhere)
	for _, s := range p.Shares {
		paths = append(paths, s.Path)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("path %q must be absolute", path)
		}
	}
	if backend.CheckImage(p.Backend, p.Image, p.Runtime) != nil {
		return fmt.Errorf("image and runtime have no effect on %s; they need backend = '%s'", p.Backend, backend.Container)
	}
	return backend.Check(p.Backend)
}

// Update stores what change returns as the policy called name, under a lock. change is given nil if there is
// none yet.
func Update(ctx context.Context, dir state.Dir, name string, change func(*Policy) (*Policy, error)) (*Policy, error) {
	unlock, err := dir.Lock(ctx, "policies")
	if err != nil {
		return nil, err
	}
	defer unlock()
	p, err := Load(dir, name)
	if err != nil && !errors.Is(err, ErrNone) {
		return nil, err
	}
	before := p.spelled()
	if p, err = change(p); err != nil {
		return nil, err
	}
	if p.System.File != "" { // or lifting the machine policy would not give back what the user had
		return nil, errors.New("a policy that the machine policy has narrowed cannot be stored")
	}
	if p.Format, p.Home = format, files.Resolve(dir.Home); before != "" && p.spelled() == before {
		return p, nil // the user's own comments and layout stay
	}
	return p, state.WriteTOML(Path(dir, name), p)
}

// spelled returns the text of the policy's file, or "" for no policy.
func (p *Policy) spelled() string {
	if p == nil {
		return ""
	}
	text, _ := toml.Marshal(p) // writing it reports that
	return string(text)
}

// RewriteLock is held by a command from when it reads the configs and the policies until it has stored its changes.
const RewriteLock = "configs"

// Edit is Update for the user's change to a policy that must exist. It waits for sandbox-all, which would overwrite it.
func Edit(ctx context.Context, dir state.Dir, name string, change func(*Policy) error) (*Policy, error) {
	unlock, err := dir.Lock(ctx, RewriteLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return EditLocked(ctx, dir, name, change)
}

// EditLocked is Edit for a caller that holds RewriteLock.
func EditLocked(ctx context.Context, dir state.Dir, name string, change func(*Policy) error) (*Policy, error) {
	return Update(ctx, dir, name, func(p *Policy) (*Policy, error) {
		if p == nil {
			return nil, errNone(dir, name)
		}
		return p, change(p)
	})
}

func errNone(dir state.Dir, name string) error {
	return hint.With(fmt.Errorf("%w is called %s", ErrNone, name), "the names are those of the files in %s", dir.Path("servers"))
}

// Names returns the names of the stored policies, whether or not they can be read.
func Names(dir state.Dir) (names []string) {
	files, _ := os.ReadDir(dir.Path("servers"))
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), ".toml"); ok {
			names = append(names, name)
		}
	}
	return names
}
