//go:build unix

package container

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/internal/hint"
)

func TestStoppedEngineIsNamed(t *testing.T) {
	home := t.TempDir()
	if err := os.Symlink(filepath.Join(home, ".orbstack/run/docker.sock"), filepath.Join(home, "linked.sock")); err != nil {
		t.Fatal(err)
	}
	for socket, name := range map[string]string{
		"docker.sock": "Docker", ".docker/run/docker.sock": "Docker Desktop", ".colima/w/docker.sock": "Colima",
		".rd/docker.sock": "Rancher Desktop", "podman/podman.sock": "Podman", "linked.sock": "OrbStack",
	} {
		err := (&Engine{Address: "unix://" + filepath.Join(home, socket)}).connect(t.Context())
		if _, down := errors.AsType[*driver.DownError](err); !down || !strings.HasPrefix(err.Error(), name+" is not running") ||
			hint.Of(err) != "start "+name+", then try again" || !hint.IsHarmless(err) {
			t.Errorf("%s: %s", socket, hint.Text(err))
		}
	}
}

func TestEngineThatIsNotReadyOrStopsDuringAStartIsDown(t *testing.T) {
	var ready atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = w.Write([]byte("{}"))
	}))
	defer server.Close()
	ctx, e := context.Background(), &Engine{Address: "tcp://" + server.Listener.Addr().String()}
	down, ok := errors.AsType[*driver.DownError](e.connect(ctx))
	if !ok || down.Back(ctx) {
		t.Fatalf("an engine that is not ready gave %v", down)
	}
	if ready.Store(true); !down.Back(ctx) || e.connect(ctx) != nil {
		t.Fatal("the engine is not seen to be back")
	}
	failure := errors.New("a step failed")
	if err := e.orStopped(ctx, failure); !errors.Is(err, failure) {
		t.Errorf("a running engine is blamed: %v", err)
	}
	server.Close()
	if err := e.orStopped(ctx, failure); !errors.Is(err, errStopped) {
		t.Errorf("a stopped engine is not blamed: %v", err)
	}
}
