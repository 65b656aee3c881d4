//go:build linux

package rig

import (
	"os"
	"testing"
)

// Tier is a kind of isolation: a backend, and for containers the engine and runtime.
type Tier string

// The local tiers.
const (
	Namespaces Tier = "native"
	Docker     Tier = "docker"
	GVisor     Tier = "gvisor"
	Podman     Tier = "podman" // rootless, so only for the ordinary user
	Emulated   Tier = "vm"
)

const (
	podmanEngine = "unix:///var/tmp/mcp-sandbox-test/podman/podman.sock"
	// tierVar makes every test of the container backend run on another tier than Docker. See also onlyVM.
	tierVar = "MCP_SANDBOX_TEST_TIER"
)

// OnTier is On for one tier.
func OnTier(tier Tier) Option {
	return func(h *Home) {
		h.Tier, h.Backend = tier, Container
		switch tier {
		case Namespaces:
			h.Backend = Native
		case Emulated:
			h.Backend = VM
		}
	}
}

// EachTier runs test in parallel on each local tier, as each user that it makes a difference for.
func EachTier(t *testing.T, test func(*testing.T, *Home)) {
	tiers := []Tier{Namespaces, Docker, GVisor, Podman}
	if onlyVM() {
		tiers = []Tier{Emulated}
	}
	for _, tier := range tiers {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			run := func(t *testing.T, user User) { test(t, NewHome(t, OnTier(tier), As(user))) }
			if tier == Namespaces || tier == Docker || tier == Emulated {
				EachUser(t, run)
			} else {
				run(t, Ordinary(t))
			}
		})
	}
}

// settleTier fills in what the options have left open.
func (h *Home) settleTier() {
	h.t.Helper()
	switch {
	case h.Backend == Native:
		h.Tier = Namespaces
	case h.Backend == VM:
		h.Tier = Emulated
	case h.Backend != Container, h.Tier != "":
	case h.Engine == nil && os.Getenv(tierVar) != "" && !onlyVM():
		h.Tier = Tier(os.Getenv(tierVar))
	default:
		h.Tier = Docker
	}
	if h.Tier == Podman {
		h.User, h.Engine = Ordinary(h.t), ConnectEngine(h.t, podmanEngine)
		ctx, cancel := patient()
		defer cancel()
		if _, err := h.Engine.API.ImageInspect(ctx, Image); err != nil || h.User.Name != ordinaryUser {
			Missing(h.t, "rootless Podman with the test image")
		}
	}
}

func (h *Home) useGVisor() {
	h.t.Helper()
	ctx, cancel := patient()
	defer cancel()
	info, err := h.Engine.API.Info(ctx)
	check(h.t, err)
	if _, ok := info.Runtimes["runsc"]; !ok {
		Missing(h.t, "gVisor as the engine's runtime runsc")
	}
	h.MustRun("config", "set", "runtime", "runsc")
}
