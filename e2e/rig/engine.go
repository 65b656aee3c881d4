//go:build linux

package rig

import (
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
)

// Engine is a Docker engine.
type Engine struct {
	Address string
	API     *client.Client
}

// SharedEngine returns the engine that .ci/setup started. Other tests use it at the same time.
func SharedEngine(t testing.TB) *Engine {
	t.Helper()
	engine := ConnectEngine(t, sharedEngine)
	ctx, cancel := patient()
	defer cancel()
	if _, err := engine.API.ImageInspect(ctx, Image); err != nil {
		Missing(t, "a container engine with the test image")
	}
	return engine
}

// ConnectEngine returns the engine at an address.
func ConnectEngine(t testing.TB, address string) *Engine {
	t.Helper()
	api, err := client.NewClientWithOpts(client.WithHost(address), client.WithAPIVersionNegotiation())
	check(t, err)
	t.Cleanup(func() { _ = api.Close() })
	return &Engine{address, api}
}

func (e *Engine) containers(stateDir string) ([]string, error) {
	ctx, cancel := patient()
	defer cancel()
	list, err := e.API.ContainerList(ctx, container.ListOptions{
		All:     true,
		Filters: filters.NewArgs(filters.Arg("label", "mcp-sandbox.state="+stateDir)),
	})
	var ids []string
	for _, item := range list {
		ids = append(ids, item.ID)
	}
	return ids, err
}

func (e *Engine) removeContainers(stateDir string) {
	ctx, cancel := patient()
	defer cancel()
	ids, _ := e.containers(stateDir)
	for _, id := range ids {
		_ = e.API.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	}
}
