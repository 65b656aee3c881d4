package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

// runtime returns the runtime that a container will have, or "" for a plain one.
func (e *Engine) runtime() string {
	if e.Runtime == "" && backend.IsGVisor(e.info.DefaultRuntime) {
		return e.info.DefaultRuntime
	}
	return e.Runtime
}

// hasPlainRuntime reports whether a container will be namespaces on the engine's own kernel.
func (e *Engine) hasPlainRuntime() bool {
	runtime := cmp.Or(e.Runtime, e.info.DefaultRuntime)
	return runtime == "runc" || runtime == "crun"
}

func (e *Engine) labels(id, name string) map[string]string {
	return map[string]string{ownerLabel: e.machine.Dir.ID(), stateLabel: e.machine.Dir.Root, idLabel: id, nameLabel: name}
}

// config describes the container. It holds no argument and no variable of the server's: those go over the stream.
func (e *Engine) config(spec local.Spec) *container.Config {
	// With one, a message wakes no second thread, which is slow under gVisor. Checking calls takes one of its own.
	processors := "1"
	if spec.Checked {
		processors = "2"
	}
	return &container.Config{
		Image:      spec.Platform.Image,
		Entrypoint: []string{wire.GuestPath},
		Cmd:        []string{wire.Arg, guest.Container},
		Env:        []string{"GOMAXPROCS=" + processors},
		User:       "0:0",
		WorkingDir: "/",
		Hostname:   "sandbox",
		Labels:     e.labels(spec.ID, spec.Name),
		// The runtime then makes the same empty network by itself, and Docker spares a hook that takes half of its start.
		// Other runtimes may count on that hook to raise the loopback device.
		NetworkDisabled: e.hasPlainRuntime(),
		// With StdinOnce the guest sees the end of its input when the bridge dies, however it dies.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}}, // an image's check would run unconfined
	}
}

// hostConfig returns the isolation, and the limits that this engine cannot enforce.
func (e *Engine) hostConfig(spec local.Spec) (*container.HostConfig, []string) {
	noInit := false
	host := &container.HostConfig{
		NetworkMode:    "none",
		IpcMode:        "private",
		ReadonlyRootfs: true,
		AutoRemove:     true,
		Init:           &noInit,
		Runtime:        e.Runtime,
		LogConfig:      container.LogConfig{Type: "none"}, // the default would keep the whole stream on disk
		SecurityOpt:    e.securityOptions(),
		CapDrop:        []string{"ALL"},
		// These are the guest's, to start the server under another uid with none. It then keeps the last two.
		CapAdd:  []string{"SETUID", "SETGID", "SETPCAP", "KILL", "NET_BIND_SERVICE"},
		ShmSize: spec.TmpSize(),
		Tmpfs: map[string]string{
			"/tmp":      fmt.Sprintf("rw,noexec,nosuid,nodev,mode=1777,size=%d", spec.TmpSize()),
			wire.RunDir: "rw,noexec,nosuid,nodev,mode=755,size=16m",
		},
	}
	host.CapAdd = append(host.CapAdd, "NET_ADMIN", "NET_RAW") // for one route on its own loopback, and to see the resets there
	if spec.Checked {
		host.CapAdd = append(host.CapAdd, "SYS_PTRACE")
	}
	if slices.Contains(e.info.SecurityOptions, "name=userns") {
		host.UsernsMode = "host" // or the files that the server writes would not be the user's
	}
	for _, path := range spec.Scratch {
		// Runtimes give it the mode of the image's folder, which may be closed to all but its owner.
		host.Tmpfs[path] = fmt.Sprintf("%s,uid=%d,gid=%d", host.Tmpfs["/tmp"], spec.Platform.UID, spec.Platform.GID)
	}
	for _, v := range spec.Volumes {
		delete(host.Tmpfs, v.Path)
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: v.Source, Target: v.Path, ReadOnly: v.ReadOnly})
	}
	for _, m := range spec.Mounts {
		delete(host.Tmpfs, m.Path)
		// Engines make only the top of a recursive mount read-only.
		options := &mount.BindOptions{NonRecursive: m.ReadOnly && !e.rootless()}
		host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: m.Source, Target: m.Path, ReadOnly: m.ReadOnly, BindOptions: options})
	}
	return host, e.limit(&host.Resources, spec)
}

// checkVolume refuses a volume that stands for a folder or a device, which would get round the rules for paths.
func (e *Engine) checkVolume(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	found, err := e.api.VolumeInspect(ctx, name)
	switch {
	case cerrdefs.IsNotFound(err):
		return nil // the engine makes a plain one
	case err != nil:
		return e.unreachable(err)
	case found.Driver != "local" || len(found.Options) > 0:
		return hint.With(fmt.Errorf("the volume %s stands for a folder or a device outside the engine", name), "name the folder itself in the entry, with -v")
	}
	return nil
}
