package sandbox

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/furniture"
	"mcp-sandbox/bridge/sandbox/parcel"
	"mcp-sandbox/bridge/wire"
)

// site is a backend that is ready for the sandboxes of one start: those that install, and the server's.
type site struct {
	*Recipe
	hooks     Hooks
	backend   backend.Backend
	platform  backend.Platform
	furniture furniture.Folder
	copies    parcel.List
}

func (r *Recipe) openSite(ctx context.Context, hooks Hooks) (*site, error) {
	s := &site{Recipe: r, hooks: hooks.withDefaults()}
	image := cmp.Or(r.policy.Image, imageFor(r.machine.Settings, r.entry.Shape, r.policy.Known))
	choice := Choice{Backend: r.Backend, Image: image, Runtime: r.policy.Runtime}
	var err error
	if s.backend, s.platform, err = openBackend(ctx, r.machine, choice, r.entry.Shape, s.hooks.Progress); err != nil {
		return nil, err
	}
	s.furniture, err = furniture.Open(ctx, r.machine.Dir, s.platform)
	return s, err
}

// lastingHome returns the private home of a named server.
func (s *site) lastingHome() (string, error) {
	home, err := s.machine.Dir.Mkdir("homes", s.Name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(home)
}

// scratchFolder holds the folders that are thrown away with their sandboxes.
const scratchFolder = "scratch"

// makeScratch returns a new folder in scratchFolder. It is named for its launch, for Sweep.
func (s *site) makeScratch() (string, error) {
	parent, err := s.machine.Dir.Mkdir(scratchFolder)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, s.hooks.ID+".")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// mountOf returns a mount of the policy's view at a path in the sandbox.
func (s *site) mountOf(m policy.Mount, at string) wire.Mount {
	if m.Hidden {
		m.Source = s.furniture.StandIn(m.Source)
	}
	return wire.Mount{Source: m.Source, Path: at, ReadOnly: m.ReadOnly}
}
