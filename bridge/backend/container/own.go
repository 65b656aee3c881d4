package container

import (
	"archive/tar"
	"context"
	"fmt"
	"io"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/container"

	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// Defaults are how an image that is itself a server asks to be run.
type Defaults struct {
	Entrypoint, Cmd []string
	User, Workdir   string
}

// Defaults reads them from an image. Like the other methods here, it needs Platform to have been called.
func (e *Engine) Defaults(ctx context.Context, image string) (Defaults, error) {
	found, err := e.inspect(ctx, image)
	if err != nil || found.Config == nil {
		return Defaults{}, err
	}
	return Defaults{found.Config.Entrypoint, found.Config.Cmd, found.Config.User, found.Config.WorkingDir}, nil
}

// Accounts returns an image's /etc/passwd and /etc/group, each "" if it has none. They are read from a container
// that is never started. id is the launch's.
func (e *Engine) Accounts(ctx context.Context, image, id string) (passwd, group string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
	defer cancel()
	made, err := e.api.ContainerCreate(ctx, &container.Config{
		Image: image, Entrypoint: []string{wire.GuestPath},
		Labels: map[string]string{ownerLabel: e.Owner, stateLabel: e.State, idLabel: id},
	}, &container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return "", "", startError("reading the image's users", err)
	}
	defer func() { _ = e.Kill(ctx, made.ID) }() // or Sweep gets it
	read := func(path string) string {
		archive, _, err := e.api.CopyFromContainer(ctx, made.ID, path)
		if err != nil {
			return ""
		}
		defer archive.Close()
		files := tar.NewReader(archive)
		if _, err := files.Next(); err != nil {
			return ""
		}
		text, _ := io.ReadAll(io.LimitReader(files, 1<<20))
		return string(text)
	}
	return read("/etc/passwd"), read("/etc/group"), nil
}

// CheckVolume refuses a volume that stands for a folder or a device, which would get round the rules for paths.
func (e *Engine) CheckVolume(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	found, err := e.api.VolumeInspect(ctx, name)
	switch {
	case cerrdefs.IsNotFound(err):
		return nil // the engine makes a plain one
	case err != nil:
		return e.unreachable(err)
	case found.Driver != "local" || len(found.Options) > 0:
		return hint.With(fmt.Errorf("the volume %s stands for a folder or a device outside the engine", name), "name the folder itself in the entry, with -v")
	}
	return nil
}

// Newest pulls what a tag stands for in its registry now, and leaves the engine's own tag where it is. It returns
// the name of that image.
func (e *Engine) Newest(ctx context.Context, ref string, progress io.Writer) (string, error) {
	named, err := reference.ParseNormalizedNamed(ref)
	if _, exact := named.(reference.Digested); err != nil || exact {
		return ref, err
	}
	asking, cancel := context.WithTimeout(ctx, 4*answerWithin)
	defer cancel()
	found, err := e.api.DistributionInspect(asking, ref, e.Logins.header(asking, ref))
	if err != nil {
		return "", hint.With(fmt.Errorf("asking the registry about %s: %w", ref, err), "pull it with docker or podman; launches follow the tag")
	}
	exact := named.Name() + "@" + found.Descriptor.Digest.String()
	return exact, e.pull(ctx, exact, progress)
}

// Tag makes ref stand for image.
func (e *Engine) Tag(ctx context.Context, image, ref string) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	return e.api.ImageTag(ctx, image, ref)
}
