package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"mcp-sandbox/bridge/driver"
)

func (e *Engine) Kill(ctx context.Context, h driver.Handle) error {
	return (&Engine{Address: h.Engine}).remove(ctx, h.Container)
}

// remove ends a container, running or not, and returns nil once the engine no longer has it.
func (e *Engine) remove(ctx context.Context, name string) error {
	if err := e.connect(ctx); err != nil {
		return err
	}
	for {
		err := e.api.ContainerRemove(ctx, name, container.RemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || cerrdefs.IsNotFound(err) {
			return nil
		}
		if !cerrdefs.IsConflict(err) && !cerrdefs.IsInternal(err) { // these mean that its removal is under way
			return fmt.Errorf("removing the container %s: %w", name, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("removing the container %s: %w", name, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (e *Engine) Sweep(ctx context.Context, keep func(id string) bool) (err error) {
	if e.Address = e.machine.Settings.Engine; e.Address == "" {
		return nil
	}
	defer func() {
		if errors.Is(err, errStopped) {
			err = nil // it has no running container, and is swept another time
		}
	}()
	if err := e.connect(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	found, err := e.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", ownerLabel+"="+e.machine.Dir.ID()))})
	if err != nil {
		return e.unreachable(err)
	}
	failures := make([]error, len(found))
	var group sync.WaitGroup
	for i, c := range found {
		if !keep(c.Labels[idLabel]) {
			group.Go(func() { failures[i] = e.remove(ctx, c.ID) })
		}
	}
	group.Wait()
	return errors.Join(failures...)
}
