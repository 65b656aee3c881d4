package sandbox

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// Start runs the server in a fresh sandbox, installing it first if need be. ctx covers only the start.
func (r *Recipe) Start(ctx context.Context, hooks Hooks) (process *Process, err error) {
	if r.Backend == launch.E2B {
		return r.startInCloud(ctx, hooks)
	}
	view, err := r.rules.View(r.Name, r.policy, r.entry)
	if err != nil {
		return nil, err
	}
	s, err := r.openSite(ctx, hooks)
	if err == nil {
		s.copies, err = r.readParcels()
	}
	if err != nil {
		return nil, err
	}
	p := plan{env: maps.Clone(r.entry.Env), limits: r.policy.Limits, ttl: r.TTL, stderr: s.hooks.Stderr, event: s.hooks.Event}
	s.keep(&p, view)
	defer func() { p.releaseAfter(process) }()
	err = s.planLaunch(ctx, &p, view)
	if err == nil {
		err = s.planSecrets(&p)
	}
	if err == nil && r.staged() {
		err = s.stage(ctx, &p)
	} else if err == nil && r.Name != "" {
		p.home, err = s.makeHome(r.Name)
	}
	if err == nil {
		s.planCommitter(ctx, &p, view)
		err = s.planKnown(&p)
	}
	if err == nil {
		err = s.planLuggage(ctx, &p)
	}
	if err != nil {
		return nil, err
	}
	told := map[string]bool{}
	for _, refusal := range slices.Concat(r.refused, view.Refused) {
		if !told[refusal.Value] {
			told[refusal.Value] = true
			s.hooks.Event(hint.Text(refusal.Err(r.Name)))
		}
	}
	return s.boot(ctx, p)
}

// planArguments adds the script, the server's arguments and the files that they name.
func (s *site) planArguments(p *plan, view *policy.View) error {
	shape := s.entry.Shape
	for _, option := range shape.Options {
		p.argv = append(p.argv, view.Rewrite(option, inside))
	}
	if shape.Script != "" {
		script, err := s.showScript(view)
		if err != nil {
			return err
		}
		p.argv = append(p.argv, inside(script))
	}
	for _, arg := range shape.Args {
		p.argv = append(p.argv, view.Rewrite(s.copies.respell(arg), inside))
	}
	for key, value := range p.env {
		p.env[key] = view.Rewrite(s.copies.respell(value), inside)
	}
	if dir, err := filepath.EvalSymlinks(s.entry.Dir); err == nil && view.Shows(dir) {
		p.dir = inside(dir)
	}
	for _, m := range view.Mounts() {
		if m.Hidden {
			m.Source = s.furniture.standIn(m.Source)
		}
		p.mounts = append(p.mounts, wire.Mount{Source: m.Source, Path: inside(m.Path), ReadOnly: m.ReadOnly})
	}
	return nil
}

// scriptPath finds the script as its interpreter would. Node also tries an extension, and a folder's main file.
func (s *site) scriptPath() string {
	path := s.onHost(s.entry.Shape.Script)
	if _, err := os.Stat(path); err != nil && s.entry.Shape.Interpreter() == "node" {
		if _, err := os.Stat(path + ".js"); err == nil {
			return path + ".js"
		}
	}
	return path
}

// onHost makes absolute a path that is known to be one.
func (r *Recipe) onHost(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(r.machine.Dir.Home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(r.entry.Dir, path)
}
