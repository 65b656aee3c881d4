package container

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/docker/docker/api/types/container"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver/local"
)

// Threads that count against the container's limit beside the server's.
const (
	guestThreads   = 12
	runtimeThreads = 192 // gVisor's own
)

// correctPodmanLimits mends what Podman says in Docker's API. It looks for the files of cgroup version 1, so on
// version 2 it always denies limits on swap and CPU, and claims the others whether or not its user has them.
func (e *Engine) correctPodmanLimits(ctx context.Context) error {
	info := &e.info
	if info.BuildahVersion == "" || info.CgroupVersion != "2" {
		return nil
	}
	info.SwapLimit, info.CPUCfsQuota = true, true
	if e.onThisKernel() { // Podman drops a limit on swap that the kernel cannot count, and does not say so
		counted, _ := filepath.Glob("/sys/fs/cgroup/*/memory.swap.max")
		info.SwapLimit = len(counted) > 0
	}
	if !e.rootless() || info.CgroupDriver != "systemd" {
		return nil
	}
	var own struct {
		Host struct{ CgroupControllers []string }
	}
	if err := e.get(ctx, "/v4.0.0/libpod/info", &own); err != nil {
		return err
	}
	has := func(controller string) bool { return slices.Contains(own.Host.CgroupControllers, controller) }
	info.MemoryLimit, info.PidsLimit, info.CPUCfsQuota = has("memory"), has("pids"), has("cpu")
	return nil
}

// limit sets the limits that the engine can enforce, and returns a note on each of the others.
func (e *Engine) limit(r *container.Resources, spec local.Spec) (unenforced []string) {
	able, why, fix := true, "the engine has no cgroup for it", ""
	switch { // a rootless engine has only the cgroups that systemd gives it, whatever it says of itself
	case !e.rootless():
	case e.info.CgroupVersion != "2":
		able, why, fix = false, "a rootless engine has no cgroup on version 1", backend.Version2Fix
	case e.info.CgroupDriver != "systemd":
		able, why, fix = false, "a rootless engine has no cgroup unless it asks systemd", "start the engine with systemctl --user, and leave its cgroup manager at systemd"
	default:
		why, fix = "systemd does not give the engine's user that cgroup controller", backend.DelegateFix
	}
	lacks := func(gap backend.Gap) { unenforced = append(unenforced, backend.WithFix(gap.Because(why), fix)) }
	if able && e.info.MemoryLimit {
		r.Memory = spec.Memory
		if e.info.SwapLimit {
			r.MemorySwap = spec.Memory
		} else {
			unenforced = append(unenforced, backend.SwapGap.Because("the engine's cgroups do not account for it"))
		}
	} else {
		lacks(backend.MemoryGap)
	}
	if able && e.info.PidsLimit {
		most := int64(spec.Processes + guestThreads)
		if backend.IsGVisor(e.runtime()) {
			most += runtimeThreads
		}
		r.PidsLimit = &most
	} else {
		lacks(backend.ProcessGap)
	}
	if able && e.info.CPUCfsQuota {
		r.NanoCPUs = int64(min(spec.CPUs, float64(e.info.NCPU)) * 1e9)
	} else {
		lacks(backend.CPUGap)
	}
	return unenforced
}
