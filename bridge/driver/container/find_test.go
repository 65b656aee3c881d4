//go:build unix

package container

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge/machine"
)

func TestEngineIsFoundAsTheDockerCLIFindsIt(t *testing.T) {
	engine := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.41") }))
		t.Cleanup(server.Close)
		return "tcp://" + server.Listener.Addr().String()
	}
	home, current, named, direct := t.TempDir(), engine(), engine(), engine()
	write := func(text string, path ...string) {
		file := filepath.Join(home, ".docker", filepath.Join(path...))
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(`{"currentContext": "colima"}`, "config.json")
	for name, host := range map[string]string{"colima": current, "work": named} {
		write(fmt.Sprintf(`{"Endpoints":{"docker":{"Host":%q}}}`, host), "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json")
	}
	for want, env := range map[string]map[string]string{
		current: {},
		named:   {"DOCKER_CONTEXT": "work"},
		direct:  {"DOCKER_CONTEXT": "work", "DOCKER_HOST": direct},
	} {
		if got, err := findEngine(t.Context(), home, func(key string) string { return env[key] }); got != want || err != nil {
			t.Errorf("with %v: %s, %v; want %s", env, got, err, want)
		}
	}
	// CONTAINER_HOST comes after all that the docker CLI knows, so it shows whether the search went on.
	find := func(key, value string) (string, error) {
		return findEngine(t.Context(), home, func(k string) string { return map[string]string{key: value, "CONTAINER_HOST": direct}[k] })
	}
	for key, value := range map[string]string{"DOCKER_CONTEXT": "default", "DOCKER_CONFIG": t.TempDir()} {
		if got, err := find(key, value); got != direct || err != nil {
			t.Errorf("with %s=%s: %s, %v", key, value, got, err)
		}
	}
	if got, err := find("DOCKER_CONTEXT", "gone"); got != "" || !strings.Contains(fmt.Sprint(err), `context "gone"`) {
		t.Errorf("a missing context gave %q, %v", got, err)
	}
}

func TestEngineOnAnotherMachineIsRefused(t *testing.T) {
	for _, address := range []string{"ssh://me@build.example", "tcp://build.example:2376", "tcp://192.0.2.1:2375", "docker.sock"} {
		if err := machine.CheckEngine(address); err == nil || !strings.Contains(err.Error(), "on this machine") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
