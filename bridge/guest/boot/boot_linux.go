package boot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

const (
	cgroups      = "/sys/fs/cgroup"
	serverCgroup = cgroups + "/server"
)

// Run leaves the guest as one that has started in fresh namespaces: with the bridge on its stdio, and a root to build.
// That root has neither the port nor the whole of the host's files, and the old one is then gone.
func Run() (wire.Layout, error) {
	var told wire.Boot
	steps := []func() error{
		loadModules,
		leaveInitramfs,
		openPort,
		func() error { return wire.Send(os.Stdout, wire.Answer{OK: true}) },
		func() error { return wire.Receive(os.Stdin, wire.FromBridge, &told) },
		func() error { return keepTime(told.Now) },
		mountHost,
		func() error { return limit(told) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return wire.Layout{}, err
		}
	}
	layout := told.Layout
	layout.Cgroups = []string{serverCgroup + "/cgroup.procs"}
	layout.Mounts = append(layout.Mounts,
		wire.Mount{Source: wire.InitPath, Path: wire.GuestPath, ReadOnly: true},
		wire.Mount{Source: serverCgroup, Path: cgroups, ReadOnly: true}, // where the guest counts hits, and Node finds its limit
	)
	return layout, nil
}

func loadModules() error {
	modules, err := os.ReadDir(wire.ModulesDir)
	if err != nil {
		return err
	}
	for _, module := range modules {
		code, err := os.ReadFile(filepath.Join(wire.ModulesDir, module.Name()))
		if err = cmp.Or(err, unix.InitModule(code, "")); err != nil {
			return fmt.Errorf("loading the kernel's module %s: %w", module.Name(), err)
		}
	}
	return nil
}

// leaveInitramfs moves to a root that can be detached, which the kernel's first one cannot.
func leaveInitramfs() error {
	const root = "/root"
	return cmp.Or(
		mount("tmpfs", "tmpfs", root, 0, "mode=755"),
		os.WriteFile(root+wire.InitPath, nil, 0o644),
		unix.Mount(wire.InitPath, root+wire.InitPath, "", unix.MS_BIND, ""),
		unix.Chroot(root),
		unix.Chdir("/"),
		os.Mkdir("/tmp", 0o755),
		mount("devtmpfs", "devtmpfs", "/dev", 0, ""),
		mount("cgroup2", "cgroup2", cgroups, 0, ""),
	)
}

func mount(source, fstype, path string, flags uintptr, options string) error {
	if err := cmp.Or(os.MkdirAll(path, 0o755), unix.Mount(source, path, fstype, flags, options)); err != nil {
		return fmt.Errorf("mounting %s at %s: %w", fstype, path, err)
	}
	return nil
}

// openPort makes the port to the bridge the guest's stdin and stdout. The kernel lets a port be opened only once.
func openPort() error {
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(5 * time.Millisecond) { // QEMU announces it in its own time
		if ports, _ := filepath.Glob("/dev/vport*"); len(ports) > 0 {
			if fd, err := unix.Open(ports[0], unix.O_RDWR|unix.O_CLOEXEC, 0); err == nil {
				return cmp.Or(unix.Dup3(fd, 0, 0), unix.Dup3(fd, 1, 0), unix.Close(fd))
			}
		}
	}
	return errors.New("the kernel has found no virtio-serial port")
}

func mountHost() error {
	const options = "trans=virtio,version=9p2000.L,msize=512000,cache="
	return cmp.Or(
		mount(wire.CachedFiles, "9p", wire.CachedFiles, unix.MS_RDONLY, options+"loose"),
		// With none, SQLite could not map a file. From Linux 6.4 on, mmap alone would also cache reads and hold back
		// writes. Older kernels do neither, and ignore directio.
		mount(wire.LiveFiles, "9p", wire.LiveFiles, 0, options+"mmap,directio"),
	)
}
