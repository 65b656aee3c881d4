package container

import (
	"context"
	"fmt"
	"io"
	"os"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"golang.org/x/sync/errgroup"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/internal/hint"
)

// Platform implements backend.Backend.
func (e *Engine) Platform(ctx context.Context, ref string, progress io.Writer) (backend.Platform, error) {
	if err := e.connect(ctx); err != nil {
		return backend.Platform{}, err
	}
	var found image.InspectResponse
	var group errgroup.Group
	group.Go(func() error { return e.learn(ctx) })
	group.Go(func() (err error) {
		found, err = e.inspect(ctx, ref)
		if cerrdefs.IsNotFound(err) {
			if err = e.pull(ctx, ref, progress); err == nil {
				found, err = e.inspect(ctx, ref)
			}
		}
		if err != nil {
			return hint.With(fmt.Errorf("getting the image %s: %w", ref, err), "pull it with docker or podman, or name another with --image")
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return backend.Platform{}, err
	}
	p := backend.Platform{Arch: found.Architecture, Image: found.ID, Rootless: e.rootless(), UID: os.Getuid(), GID: os.Getgid()}
	if len(found.RepoDigests) > 0 {
		p.Digest = found.RepoDigests[0]
	}
	if found.Config != nil {
		p.Env = found.Config.Env
	}
	switch {
	case e.rootless():
		p.UID, p.GID = 0, 0 // the one uid in there that is the user outside
	case p.UID < 0:
		p.UID, p.GID = 1000, 1000 // Windows has none, and its shares belong to whoever asks
	}
	return p, nil
}

func (e *Engine) learn(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if err := e.readInfo(ctx); err != nil {
		return e.unreachable(err)
	}
	if _, ok := e.info.Runtimes[e.Runtime]; e.Runtime != "" && !ok {
		return hint.With(fmt.Errorf("the engine has no runtime called %s", e.Runtime),
			"install it and add it to the engine's runtimes; for gVisor, install runsc and run: sudo runsc install && sudo systemctl restart docker")
	}
	return nil
}

func (e *Engine) inspect(ctx context.Context, ref string) (image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return e.api.ImageInspect(ctx, ref)
}

// Defaults are how an image that is itself a server asks to be run.
type Defaults struct {
	Entrypoint, Cmd []string
	User, Workdir   string
}

// Defaults reads them from an image. Platform must have been called.
func (e *Engine) Defaults(ctx context.Context, image string) (Defaults, error) {
	found, err := e.inspect(ctx, image)
	if err != nil || found.Config == nil {
		return Defaults{}, err
	}
	return Defaults{found.Config.Entrypoint, found.Config.Cmd, found.Config.User, found.Config.WorkingDir}, nil
}
