package container

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
)

// configFrom returns what is asked of an engine that describes itself with these fields. Only with controllers has it
// Podman's own API.
func configFrom(t *testing.T, fields, controllers string) (*container.HostConfig, []string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.URL.Path, "/libpod/"):
			_, _ = io.WriteString(w, `{"NCPU": 4, `+fields+`}`)
		case controllers == "":
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, `{"host": {"cgroupControllers": [`+controllers+`]}}`)
		}
	}))
	defer server.Close()
	e := &Engine{Address: "tcp://" + server.Listener.Addr().String()}
	if err := cmp.Or(e.connect(t.Context()), e.readInfo(t.Context())); err != nil {
		t.Fatal(err)
	}
	return e.hostConfig(local.Spec{Memory: 1 << 30, CPUs: 2, Processes: 64, Mounts: []wire.Mount{{Source: "/home/u/notes", Path: "/notes"}}})
}

func TestEachLimitIsSetOrAdmitted(t *testing.T) {
	const (
		podman         = `"BuildahVersion": "1.28.2", "MemoryLimit": true, "PidsLimit": true, "CgroupVersion": "2", `
		rootlessPodman = podman + `"Rootless": true, `
		rootlessDocker = `"SecurityOptions": ["name=rootless"], "MemoryLimit": true, "SwapLimit": true, "PidsLimit": true, `
		systemd        = `"CgroupDriver": "systemd"`
	)
	all, cpu := []backend.Gap{backend.MemoryGap, backend.ProcessGap, backend.CPUGap}, []backend.Gap{backend.CPUGap}
	for name, c := range map[string]struct {
		fields, controllers string
		gaps                []backend.Gap
		fix                 string
	}{
		"Podman as root":                  {fields: podman + systemd},
		"rootless Podman":                 {fields: rootlessPodman + systemd, controllers: `"cpu", "memory", "pids"`},
		"rootless Podman without cpu":     {rootlessPodman + systemd, `"cpuset", "memory", "pids"`, cpu, "Delegate=cpu"},
		"rootless Podman without any":     {rootlessPodman + systemd, " ", all, "Delegate=cpu"},
		"rootless Podman without systemd": {rootlessPodman + `"CgroupDriver": "cgroupfs"`, "", all, "systemctl --user"},
		"rootless Docker":                 {fields: rootlessDocker + `"CgroupVersion": "2", "CpuCfsQuota": true, ` + systemd},
		"rootless Docker without cpu":     {rootlessDocker + `"CgroupVersion": "2", ` + systemd, "", cpu, "Delegate=cpu"},
		"rootless Docker on version 1":    {rootlessDocker + `"CgroupVersion": "1", "CgroupDriver": "none"`, "", all, "unified_cgroup_hierarchy"},
	} {
		host, notes := configFrom(t, c.fields, c.controllers)
		var admitted, unset []backend.Gap
		for _, note := range notes {
			gap, _ := backend.GapIn(note)
			admitted = append(admitted, gap)
			if _, fix := backend.CutFix(note); !strings.Contains(fix, c.fix) {
				t.Errorf("%s: %q lacks the fix %q", name, note, c.fix)
			}
		}
		for i, set := range []bool{host.Memory == 1<<30 && host.MemorySwap == 1<<30, host.PidsLimit != nil, host.NanoCPUs == 2e9} {
			if !set {
				unset = append(unset, all[i])
			}
		}
		if !slices.Equal(admitted, c.gaps) || !slices.Equal(unset, c.gaps) {
			t.Errorf("%s: %v are not set and %v are admitted, want %v", name, unset, admitted, c.gaps)
		}
	}
}
