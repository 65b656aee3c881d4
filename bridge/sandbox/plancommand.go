package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// planCommand plans the server's program, its arguments and its files, as the shape of its command has them.
func (s *site) planCommand(ctx context.Context, p *plan, view *policy.View) error {
	staged := s.adoptStagedCode(ctx, p)
	shape := s.entry.Shape
	for _, note := range shape.Notes {
		p.event(note)
	}
	var err error
	switch {
	case staged:
	case shape.Kind == launch.Image:
		return s.planImage(ctx, p, view)
	case shape.Kind == launch.NPM:
		err = s.planNpm(ctx, p, view)
	case shape.Kind == launch.Host:
		err = s.planProgram(ctx, p, view)
	default:
		err = s.planUv(ctx, p, view)
	}
	if err != nil {
		return err
	}
	if shape.Interpreter() == "python" {
		s.showModule(p, view)
	}
	if shape.Interpreter() == "python" && shape.Script != "" {
		if script, err := s.showScript(view); err == nil && !view.Shows(filepath.Dir(script)) {
			s.showImports(view, filepath.Dir(script), script, map[string]bool{})
		}
	}
	named := p.dir
	err = s.planArguments(p, view)
	if dir := peek.Resolved(s.onHost(shape.Dir)); shape.Dir != "" && view.Shows(dir) {
		named = inside(dir)
	}
	p.dir = cmp.Or(named, p.dir)
	return err
}

// showScript shows the server its script, and returns where that really is.
func (s *site) showScript(view *policy.View) (string, error) {
	script, err := view.Code(s.Name, s.scriptPath())
	if err != nil {
		return "", hint.With(fmt.Errorf("the server's script: %w", err), "%s", cmp.Or(hint.Of(err), "correct its path in the entry"))
	}
	return script, nil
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
		p.argv = append(p.argv, view.Rewrite(s.copies.Respell(arg), inside))
	}
	for key, value := range p.env {
		p.env[key] = view.Rewrite(s.copies.Respell(value), inside)
	}
	if dir, err := filepath.EvalSymlinks(s.entry.Dir); err == nil && view.Shows(dir) {
		p.dir = inside(dir)
	}
	for _, m := range view.Mounts() {
		p.mounts = append(p.mounts, s.mountOf(m, inside(m.Path)))
	}
	return nil
}
