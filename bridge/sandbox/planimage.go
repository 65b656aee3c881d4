package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/backend/container"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// planImage plans what `docker run` would have started, inside our own walls.
func (s *site) planImage(ctx context.Context, p *plan, view *policy.View) error {
	engine, ok := s.backend.(*container.Engine)
	if !ok {
		return errNeedsEngine()
	}
	if err := s.tryNewestImage(ctx, engine); err != nil {
		return err
	}
	d := s.entry.Shape.Docker
	own, err := engine.Defaults(ctx, s.platform.Image)
	if err != nil {
		return err
	}
	if d.Entrypoint != nil {
		own.Entrypoint, own.Cmd = slices.DeleteFunc([]string{*d.Entrypoint}, func(s string) bool { return s == "" }), nil
	}
	if len(s.entry.Shape.Args) > 0 {
		own.Cmd = s.entry.Shape.Args
	}
	p.argv, p.dir = slices.Concat(own.Entrypoint, own.Cmd), cmp.Or(d.Workdir, own.Workdir, "/")
	if len(p.argv) == 0 {
		return hint.With(fmt.Errorf("the image %s names no command", d.Image), "put one after the image in the entry")
	}
	volumes, err := s.planVolumes(ctx, p, view, engine)
	if err != nil {
		return err
	}
	user, err := s.imageUser(ctx, engine, cmp.Or(d.User, own.User))
	if err != nil {
		return err
	}
	s.planImageHome(p, user, volumes)
	return nil
}

// planVolumes adds the folders that the policy grants, at the places that the entry names, and returns the volumes.
func (s *site) planVolumes(ctx context.Context, p *plan, view *policy.View, engine *container.Engine) ([]wire.Mount, error) {
	d := s.entry.Shape.Docker
	for _, b := range d.Binds {
		if _, err := os.Stat(s.onHost(b.Source)); err != nil {
			return nil, hint.With(fmt.Errorf("the volume at %s: %w", b.Target, err), "create the folder, then: mcp-sandbox sandbox-all %s", s.Name)
		}
		for _, m := range view.Bind(s.onHost(b.Source), b.Target, b.ReadOnly) {
			p.mounts = append(p.mounts, s.mountOf(m, m.Path))
		}
	}
	var volumes []wire.Mount
	for _, v := range d.Volumes {
		if v.Source != "" && s.policy.Project != "" {
			own := "mcp-sandbox-" + owner(s.machine.Dir) + "-" + s.Name + "-" + v.Source
			p.event(fmt.Sprintf("a project's entry gets no volume of yours, so %s stands in for %s", own, v.Source))
			v.Source = own
		}
		if v.Source != "" {
			if err := engine.CheckVolume(ctx, v.Source); err != nil {
				return nil, err
			}
		}
		volumes = append(volumes, wire.Mount{Source: v.Source, Path: v.Target, ReadOnly: v.ReadOnly && v.Source != ""})
	}
	return volumes, nil
}

// tryNewestImage puts the registry's newest image of the tag on trial, if there is a trial.
func (s *site) tryNewestImage(ctx context.Context, engine *container.Engine) error {
	ref, old := s.entry.Shape.Docker.Image, s.platform
	// An image that was built here has no registry, and one of its name in any other would be a stranger's.
	if s.trial == nil || old.Digest == "" {
		return nil
	}
	newest, err := engine.Newest(ctx, ref, s.hooks.Progress)
	if err == nil {
		s.platform, err = engine.Platform(ctx, newest, s.hooks.Progress)
	}
	short := func(id string) string { return fmt.Sprintf("%s %.12s", ref, strings.TrimPrefix(id, "sha256:")) }
	image := s.platform.Image
	s.trial.Key, s.trial.From, s.trial.To = ref, short(old.Image), short(image)
	if image != old.Image {
		s.trial.Keep = func(ctx context.Context) error { return engine.Tag(ctx, image, ref) }
	}
	return err
}
