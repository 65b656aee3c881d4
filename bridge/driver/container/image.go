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

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/hint"
)

// fetch learns what the engine can do, and returns an image, which it pulls if need be.
func (e *Engine) fetch(ctx context.Context, ref string, progress io.Writer) (found image.InspectResponse, pulled bool, err error) {
	if err := e.connect(ctx); err != nil {
		return found, false, err
	}
	var group errgroup.Group
	group.Go(func() error { return e.learn(ctx) })
	group.Go(func() (err error) {
		found, err = e.inspect(ctx, ref)
		if cerrdefs.IsNotFound(err) {
			if e.noPull {
				return fmt.Errorf("the image %s %w", ref, driver.ErrNotPulled)
			}
			if err = e.pull(ctx, ref, progress); err == nil {
				found, err = e.inspect(ctx, ref)
				pulled = true
			}
		} else if errors.Is(err, context.DeadlineExceeded) {
			return e.unreachable(err)
		}
		if err != nil {
			return hint.With(fmt.Errorf("getting the image %s: %w", ref, err), "pull it with docker or podman, or name another with --image")
		}
		return nil
	})
	err = group.Wait()
	return found, pulled, err
}

// digestOf returns a name that stands for this image alone, or "" if it has none.
func digestOf(found image.InspectResponse) string {
	if len(found.RepoDigests) == 0 {
		return ""
	}
	return found.RepoDigests[0]
}

func (e *Engine) platform(found image.InspectResponse) plan.Platform {
	p := plan.Platform{Arch: found.Architecture, Image: found.ID, UID: os.Getuid(), GID: os.Getgid()}
	if found.Config != nil {
		p.Env = found.Config.Env
	}
	switch {
	case e.rootless():
		p.UID, p.GID = 0, 0 // the one uid in there that is the user outside
	case p.UID < 0:
		p.UID, p.GID = 1000, 1000 // Windows has none, and its shares belong to whoever asks
	}
	return p
}

func (e *Engine) learn(ctx context.Context) error {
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

func (e *Engine) pull(ctx context.Context, ref string, progress io.Writer) (err error) {
	fmt.Fprintf(progress, "pulling %s\n", ref)
	options := image.PullOptions{RegistryAuth: e.Logins.header(ctx, ref), Platform: e.System}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(pullSilence, cancel)
	defer func() {
		if fired := !stalled.Stop(); fired && err != nil {
			err = fmt.Errorf("the pull made no progress for %.0f minutes", pullSilence.Minutes())
		}
	}()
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
