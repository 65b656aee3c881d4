package container

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/go-units"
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

// pullSilence is how long a pull may go without news.
const pullSilence = 2 * time.Minute

func (e *Engine) pull(ctx context.Context, ref string, progress io.Writer) error {
	fmt.Fprintf(progress, "pulling %s\n", ref)
	options := image.PullOptions{RegistryAuth: e.Logins.header(ctx, ref), Platform: e.System}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(pullSilence, cancel)
	defer stalled.Stop()
	news, err := e.api.ImagePull(ctx, ref, options)
	if err != nil {
		return err
	}
	defer news.Close()
	fetched := map[string]int64{}
	shown := time.Now()
	for decoder := json.NewDecoder(news); ; stalled.Reset(pullSilence) {
		var item struct {
			ID, Status, Error string
			ProgressDetail    struct{ Current int64 }
		}
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || item.Error != "" {
			return cmp.Or(err, errors.New(item.Error))
		}
		if strings.HasPrefix(item.Status, "Downloading") {
			fetched[item.ID] = item.ProgressDetail.Current
		}
		if time.Since(shown) > 2*time.Second {
			var total int64
			for _, n := range fetched {
				total += n
			}
			fmt.Fprintf(progress, "pulling %s: %s so far\n", ref, units.HumanSize(float64(total)))
			shown = time.Now()
		}
	}
}
