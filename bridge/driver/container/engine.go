package container

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
)

// Labels on every container.
const (
	ownerLabel = "mcp-sandbox.owner"
	stateLabel = "mcp-sandbox.state"
	idLabel    = "mcp-sandbox.id"
	nameLabel  = "mcp-sandbox.name"
)

// answerWithin bounds each request, so that an engine that hangs gives an error. It allows for one that takes 10 s to wake.
const answerWithin = 20 * time.Second

// Engine is the driver, and a client of one engine.
type Engine struct {
	Address string
	Runtime string // must be one of the engine's, if set
	System  string // to pull images for, as linux/amd64, if not the engine's own
	Logins  Logins

	machine *machine.Machine
	api     *client.Client
	info    engineInfo
	noPull  bool
}

// engineInfo adds what only Podman says. Before version 4.4 that is its only sign of being rootless.
type engineInfo struct {
	system.Info
	Rootless       bool
	BuildahVersion string
}

// readInfo asks without the client library, which drops the fields that it does not know.
func (e *Engine) readInfo(ctx context.Context) error {
	if err := e.get(ctx, "/v"+e.api.ClientVersion()+"/info", &e.info); err != nil {
		return err
	}
	return e.correctPodmanLimits(ctx)
}

func (e *Engine) get(ctx context.Context, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	host, tcp := strings.CutPrefix(e.Address, "tcp://")
	if !tcp {
		host = client.DummyHost
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+path, nil)
	if err != nil {
		return err
	}
	response, err := e.api.HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("asked about itself, it said %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

func (e *Engine) rootless() bool {
	return e.info.Rootless || slices.Contains(e.info.SecurityOptions, "name=rootless")
}

// connect makes sure that the engine answers.
func (e *Engine) connect(ctx context.Context) error {
	if e.api != nil {
		return nil
	}
	if err := machine.CheckEngine(e.Address); err != nil {
		return err
	}
	// A transport of our own, since the default obeys proxy variables, and an entry can set those.
	transport := &http.Transport{DisableKeepAlives: true}
	api, err := client.NewClientWithOpts(client.WithHTTPClient(&http.Client{Transport: transport}), client.WithHost(e.Address))
	if err != nil {
		return hint.With(fmt.Errorf("the container engine at %s: %w", e.Address, err), "mcp-sandbox config set engine ADDRESS")
	}
	transport.Proxy = nil
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	ping, err := api.Ping(ctx)
	if err != nil {
		return e.unreachable(err)
	}
	if ping.OSType != "" && ping.OSType != "linux" {
		return hint.With(fmt.Errorf("the engine at %s runs %s containers", e.Address, ping.OSType), "switch it to Linux containers")
	}
	api.NegotiateAPIVersionPing(ping)
	e.api = api
	return nil
}
