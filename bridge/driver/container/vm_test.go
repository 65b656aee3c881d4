//go:build linux

package container

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/system"
	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

func TestFolderThatAnEngineLacksIsNamedWithThatEnginesFix(t *testing.T) {
	dir := state.In(t.TempDir())
	spec := local.Spec{Mounts: []wire.Mount{{Source: dir.Path("cache", "guest")}, {Source: "/data"}, {Source: "/data/notes"}}}
	const lacks = `invalid mount config for type "bind": bind source path does not exist: `
	for _, test := range []struct {
		info              engineInfo
		said, named, next string
	}{
		{engineInfo{Info: system.Info{OperatingSystem: "Docker Desktop"}}, "Mounts denied: The path /data/notes is not shared", "Docker Desktop cannot see /data/notes", "File sharing"},
		{engineInfo{Info: system.Info{OperatingSystem: "Docker Desktop"}}, lacks + "/run/desktop/mnt/host/x", "/run/desktop", "File sharing"},
		{engineInfo{Info: system.Info{Name: "colima"}}, lacks + "/data", "Colima cannot see /data (", "list /data under mounts"},
		{engineInfo{Info: system.Info{Name: "colima-work"}}, lacks + dir.Path("cache", "guest"), "cannot see " + dir.Root + ",", "list " + dir.Root + " under"},
		{engineInfo{Info: system.Info{OperatingSystem: "OrbStack"}}, lacks + "/data", "OrbStack cannot see /data", "below /Users"},
		{engineInfo{Info: system.Info{DockerRootDir: "/var/snap/docker/common"}}, lacks + "/data", "cannot see /data", "snap"},
		{engineInfo{BuildahVersion: "1"}, "statfs /data: no such file or directory", "Podman cannot see /data", "podman machine init -v /data:/data"},
		{engineInfo{BuildahVersion: "1"}, `exec: "/sandbox/guest": is a directory`, "Podman cannot see " + dir.Root, "podman machine init"},
		{engineInfo{}, "no space left on /data", "no space", "engine's own log"},
	} {
		s := &sandbox{engine: &Engine{info: test.info, machine: &machine.Machine{Dir: dir}}, spec: spec}
		if err := s.mountError("creating", errors.New(test.said)); !strings.Contains(err.Error(), test.named) || !strings.Contains(hint.Of(err), test.next) {
			t.Errorf("%s: %s", test.said, hint.Text(err))
		}
	}
}

func TestVirtualMachineWithThisKernelsVersionGetsNoPipes(t *testing.T) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		t.Fatal(err)
	}
	info := system.Info{KernelVersion: unix.ByteSliceToString(name.Release[:]), DefaultRuntime: "runc", MemTotal: 2 << 30}
	e := &Engine{info: engineInfo{Info: info}, machine: &machine.Machine{Dir: state.In(t.TempDir())}}
	if e.openPipes(local.Spec{}) != nil {
		t.Error("it got pipes")
	}
	e.info.MemTotal = hostMemory()
	if p := e.openPipes(local.Spec{}); p == nil {
		t.Error("an engine on this kernel got none")
	} else {
		p.discard()
	}
}

func TestGitSettingsOfAnEntryAreKept(t *testing.T) {
	got := trustingGit([]string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b"})
	if want := []string{"GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_1=safe.directory", "GIT_CONFIG_VALUE_1=*"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestImageThatMayHaveBeenBuiltHereIsNotKeptToItsDigest(t *testing.T) {
	const digest = "mine@sha256:1"
	for _, test := range []struct {
		store       string
		held, locks bool
	}{{"classic", true, true}, {"io.containerd.snapshotter.v1", true, false}, {"io.containerd.snapshotter.v1", false, true}} {
		var held atomic.Bool
		held.Store(test.held)
		engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path.Base(r.URL.Path) {
			case "info":
				fmt.Fprintf(w, `{"DriverStatus":[["driver-type",%q]]}`, test.store)
			case "create":
				held.Store(true)
			case "json":
				if !held.Load() {
					w.WriteHeader(http.StatusNotFound)
				}
				fmt.Fprintf(w, `{"RepoDigests":[%q]}`, digest)
			}
		}))
		m := &machine.Machine{Dir: state.In(t.TempDir()), Settings: state.Settings{Engine: "tcp://" + engine.Listener.Addr().String()}}
		err := New(m).Check(t.Context(), driver.Request{Image: "mine"}, io.Discard)
		if engine.Close(); err != nil || (m.Settings.Digests["mine"] == digest) != test.locks {
			t.Errorf("%+v: the digests are %v, %v", test, m.Settings.Digests, err)
		}
	}
}
