package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// setupPrefix is where `npm install -g` and `pip install` put things in a local sandbox, whose root is read-only.
const setupPrefix = wire.HomeDir + "/.local"

// staged reports whether the launch has --fs or --setup. On a local backend it then starts from a fresh home, as
// it would on E2B. A lasting one would let the server leave things for the next setup, which has an open network.
func (r *Recipe) staged() bool { return len(r.run.Copies) > 0 || r.policy.Setup != "" }

func under(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func overlaps(a, b string) bool { return under(a, b) || under(b, a) }

// adoptStagedCode takes a program or a script that is not on this machine for one that --fs or --setup brings. It
// reports whether that settles the program.
func (s *site) adoptStagedCode(ctx context.Context, p *plan) bool {
	shape := &s.entry.Shape
	if !s.staged() {
		return false
	}
	if script := s.copies.respell(shape.Script); script != "" && (!peek.Exists(s.scriptPath()) || s.copies.hold(script)) {
		shape.Options, shape.Script = append(slices.Clip(shape.Options), script), ""
	}
	if shape.Kind != launch.Host {
		return false
	}
	program := s.copies.respell(shape.Program)
	if _, err := s.locate(ctx, shape.Program); err == nil && (!strings.Contains(program, "/") || !s.copies.hold(program)) {
		return false
	}
	p.argv = []string{program}
	return true
}

// hold reports whether a path in the sandbox is in one of the copies.
func (ps parcels) hold(name string) bool {
	if !path.IsAbs(name) {
		name = path.Join(policy.CopyHome, name)
	}
	return slices.ContainsFunc(ps, func(p parcel) bool { return under(name, p.To) })
}

// stage gives the plan its fresh home and its copies, and runs the setup on them.
func (s *site) stage(ctx context.Context, p *plan) (err error) {
	root, err := s.makeHome("")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			store.RemoveAll(root)
		}
	}()
	job := plan{home: filepath.Join(root, "home"), dir: wire.HomeDir, path: []string{setupPrefix + "/bin"}, env: map[string]string{}}
	if node, err := s.machine.Node(ctx); err == nil && s.isNative() {
		if err := s.showRuntime(&job, node); err != nil {
			return err
		}
	}
	if err := s.planCopies(&job, root, slices.Concat(p.mounts, job.mounts)); err != nil {
		return err
	}
	if s.policy.Setup != "" {
		job.env = map[string]string{"npm_config_prefix": setupPrefix, "PIP_USER": "1", "PIP_BREAK_SYSTEM_PACKAGES": "1"}
		if err := s.runSetup(ctx, job); err != nil {
			return err
		}
	}
	p.scratch, p.home, p.dir = root, job.home, cmp.Or(p.dir, job.dir)
	p.path, p.mounts = slices.Concat(p.path, job.path), append(p.mounts, job.mounts...)
	return nil
}

// planCopies unpacks the copies under root. None is mounted inside another mount: that would leave stubs in the
// user's folders, and a setup could plant a link where the mount is to go.
func (s *site) planCopies(job *plan, root string, taken []wire.Mount) error {
	free := func(name string) bool {
		return !slices.ContainsFunc(slices.Concat(taken, job.mounts), func(m wire.Mount) bool { return overlaps(m.Path, name) })
	}
	if err := os.Mkdir(job.home, 0o700); err != nil {
		return err
	}
	homeIsShown := free(policy.CopyHome)
	if homeIsShown {
		job.dir, job.mounts = policy.CopyHome, append(job.mounts, wire.Mount{Source: job.home, Path: policy.CopyHome})
	}
	for i, c := range s.copies {
		to := filepath.Join(root, strconv.Itoa(i))
		top, _, _ := strings.Cut(c.To[1:], "/")
		switch {
		case homeIsShown && under(c.To, policy.CopyHome):
			to = filepath.Join(job.home, c.To[len(policy.CopyHome):])
		case !free(c.To), c.To == "/tmp", slices.Contains(strings.Fields("bin sbin lib lib32 lib64 libx32 usr etc nix run"), top):
			return hint.With(fmt.Errorf("--fs %s: on a local backend, %s is taken by the system, a share or another copy", c.Path, c.To), "copy it elsewhere, as in --fs PATH:/data")
		default:
			job.mounts = append(job.mounts, wire.Mount{Source: to, Path: c.To})
		}
		if err := c.unpack(to); err != nil {
			return fmt.Errorf("--fs %s: %w", c.Path, err)
		}
	}
	return nil
}

// runSetup runs --setup in a sandbox of its own: with the copies and an install's network, but with no share and
// none of the server's variables.
func (s *site) runSetup(ctx context.Context, job plan) error {
	rc, err := s.machine.Npmrc()
	if err != nil {
		return err
	}
	maps.Copy(job.env, rc.WithoutCredentials().Variables())
	rules := egress.Rules{Mode: address.Public, Hosts: rc.Hosts(), Denied: s.policy.DeniedHosts}
	var said tail
	job.argv, job.rules = []string{"bash", "-c", s.policy.Setup}, func() egress.Rules { return rules }
	job.limits, job.ttl, job.stderr, job.event = s.installLimits(), installTTL, io.MultiWriter(&said, s.hooks.Progress), func(string) {}
	fmt.Fprintln(s.hooks.Progress, "running the setup command")
	process, err := s.boot(ctx, job)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	_ = process.Stdin.Close()
	_, _ = io.Copy(io.Discard, process.Stdout)
	exit := process.Wait()
	return setupError(exit.Code, cmp.Or(ctx.Err(), exit.Cause), &said)
}

func setupError(code int, err error, said *tail) error {
	if err != nil {
		return fmt.Errorf("running the setup command: %w", err)
	}
	if code == 0 {
		return nil
	}
	text := strings.TrimSpace(fmt.Sprintf("the setup command exited with code %d\n%s", code, said))
	return hint.With(errors.New(text), "correct --setup; it gets none of the server's variables")
}
