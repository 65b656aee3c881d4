package container

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"mcp-sandbox/internal/hint"
)

// findEngine returns the engine that the docker CLI would use. Where nothing is configured, it is the first to answer
// at the places where engines usually listen.
func findEngine(ctx context.Context, home string, getenv func(string) string) (string, error) {
	chosen, err := dockerHost(home, getenv)
	if err != nil {
		return "", err
	}
	if chosen = cmp.Or(chosen, getenv("CONTAINER_HOST")); chosen != "" {
		return chosen, (&Engine{Address: chosen}).connect(ctx)
	}
	var failure error
	for _, address := range usualPlaces(home, getenv) {
		if socket, ok := strings.CutPrefix(address, "unix://"); ok {
			if _, err := os.Stat(socket); err != nil {
				continue
			}
		}
		err := (&Engine{Address: address}).connect(ctx)
		if err == nil {
			return address, nil
		}
		failure = cmp.Or(failure, err)
	}
	return "", cmp.Or(failure, hint.With(errors.New("no container engine was found"),
		"install and start Docker or Podman, or name the engine: mcp-sandbox config set engine ADDRESS"))
}

// dockerHost returns the address that the docker CLI is told to use, or "". As there, a context that is chosen and
// missing is an error, and no other engine takes its place.
func dockerHost(home string, getenv func(string) string) (string, error) {
	if host := getenv("DOCKER_HOST"); host != "" {
		return host, nil
	}
	dir := cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	read := func(v any, path ...string) {
		data, _ := os.ReadFile(filepath.Join(dir, filepath.Join(path...)))
		_ = json.Unmarshal(data, v)
	}
	var config struct{ CurrentContext string }
	read(&config, "config.json")
	name := cmp.Or(getenv("DOCKER_CONTEXT"), config.CurrentContext)
	if name == "" || name == "default" {
		return "", nil
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	read(&meta, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json")
	if meta.Endpoints.Docker.Host == "" {
		return "", hint.With(fmt.Errorf("the Docker context %q is chosen, but %s has no engine for it", name, dir),
			"start that engine, choose another with docker context use or DOCKER_CONTEXT, or name one: mcp-sandbox config set engine ADDRESS")
	}
	return meta.Endpoints.Docker.Host, nil
}

func usualPlaces(home string, getenv func(string) string) []string {
	if runtime.GOOS == "windows" {
		return []string{"npipe:////./pipe/docker_engine", "npipe:////./pipe/dockerDesktopLinuxEngine", "npipe:////./pipe/podman-machine-default"}
	}
	run := cmp.Or(getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	places := []string{"unix:///var/run/docker.sock", "unix://" + run + "/docker.sock"}
	for _, socket := range strings.Fields(`.docker/run/docker.sock .docker/desktop/docker.sock .colima/default/docker.sock
		.config/colima/default/docker.sock .orbstack/run/docker.sock .rd/docker.sock .local/share/containers/podman/machine/podman.sock`) {
		places = append(places, "unix://"+filepath.Join(home, socket))
	}
	return append(places, "unix://"+run+"/podman/podman.sock", "unix:///run/podman/podman.sock",
		"unix://"+filepath.Join(cmp.Or(getenv("TMPDIR"), "/tmp"), "podman", "podman-machine-default-api.sock"))
}
