package container

import (
	"archive/tar"
	"context"
	"io"

	"github.com/docker/docker/api/types/container"

	"mcp-sandbox/bridge/wire"
)

// Accounts returns an image's /etc/passwd and /etc/group, each "" if it has none. They are read from a container
// that is never started. id is the launch's. Platform must have been called.
func (e *Engine) Accounts(ctx context.Context, image, id string) (passwd, group string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWithin)
	defer cancel()
	made, err := e.api.ContainerCreate(ctx, &container.Config{
		Image: image, Entrypoint: []string{wire.GuestPath},
		Labels: e.labels(id, ""),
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
