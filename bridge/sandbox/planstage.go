package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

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
	if script := s.copies.Respell(shape.Script); script != "" && (!peek.Exists(s.scriptPath()) || s.copies.Hold(script)) {
		shape.Options, shape.Script = append(slices.Clip(shape.Options), script), ""
	}
	if shape.Kind != launch.Host {
		return false
	}
	program := s.copies.Respell(shape.Program)
	if _, err := s.locate(ctx, shape.Program); err == nil && (!strings.Contains(program, "/") || !s.copies.Hold(program)) {
		return false
	}
	p.argv = []string{program}
	return true
}

// planStage gives the plan its fresh home and its copies, and runs the setup on them.
func (s *site) planStage(ctx context.Context, p *plan) error {
	root, err := s.makeScratch()
	if err != nil {
		return err
	}
	p.scratch = root
	job := plan{home: filepath.Join(root, "home"), dir: wire.HomeDir, path: []string{setupPrefix + "/bin"}}
	if node, err := s.machine.Node(ctx); err == nil && s.isNative() {
		if err := s.showRuntime(&job, node); err != nil {
			return err
		}
	}
	if err := s.planCopies(&job, root, slices.Concat(p.mounts, job.mounts)); err != nil {
		return err
	}
	if s.policy.Setup != "" {
		if err := s.runSetup(ctx, job); err != nil {
			return err
		}
	}
	p.home, p.dir = job.home, cmp.Or(p.dir, job.dir)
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
		if err := c.Unpack(to); err != nil {
			return fmt.Errorf("--fs %s: %w", c.Path, err)
		}
	}
	return nil
}
