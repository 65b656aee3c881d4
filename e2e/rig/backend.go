//go:build linux

package rig

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// Backend is a value of --backend.
type Backend string

// The backends that run on this machine.
const (
	Native    Backend = "native"
	Container Backend = "container"
	VM        Backend = "vm"
)

// EachBackend runs test as one subtest for each local backend.
func EachBackend(t *testing.T, test func(*testing.T, Backend)) {
	backends := []Backend{Native, Container}
	if onlyVM() {
		backends = []Backend{VM}
	}
	for _, backend := range backends {
		t.Run(string(backend), func(t *testing.T) { test(t, backend) })
	}
}

// use makes backend the home's default, through the commands that a user would type.
func (h *Home) use(backend Backend) {
	h.t.Helper()
	switch backend {
	case Native:
		h.needUserNamespaces()
	case VM:
		h.useVM()
	default:
		if h.Engine == nil {
			h.Engine = SharedEngine(h.t)
		}
		h.MustRun("config", "set", "engine", h.Engine.Address)
		h.MustRun("config", "set", "images.node", Image)
		h.MustRun("config", "set", "images.python", Image)
	}
	if h.Tier == GVisor {
		h.useGVisor()
	}
	h.MustRun("config", "set", "backend", string(backend))
}

func (h *Home) needUserNamespaces() {
	h.t.Helper()
	probe := exec.Command(Need(h.t, "unshare"), "--user", "--map-root-user", "--mount", "--net", "true")
	probe.Dir, probe.SysProcAttr = os.TempDir(), &syscall.SysProcAttr{Credential: h.User.credential()}
	if probe.Run() != nil {
		Missing(h.t, "user namespaces")
	}
}
