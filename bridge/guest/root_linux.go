package guest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// buildRoot replaces the host's files with a read-only root that holds only the layout. Every source is taken
// hold of first and attached only after the host's root is gone, so no link can lead a mount astray.
func buildRoot(layout wire.Layout) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("user namespaces are restricted: %w", err)
	}
	var trees []tree
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		t, err := grab(wire.Mount{Source: "/dev/" + name, Path: "/dev/" + name, ReadOnly: true, Device: true})
		if err != nil {
			return err
		}
		trees = append(trees, t)
	}
	for _, m := range layout.Mounts {
		t, err := grab(m)
		if err != nil {
			return err
		}
		trees = append(trees, t)
	}
	defer unix.Umask(unix.Umask(0o022))
	if err := enterEmptyRoot(); err != nil {
		return err
	}
	if err := furnish(layout); err != nil {
		return err
	}
	for _, t := range trees {
		if err := t.attach(); err != nil {
			return fmt.Errorf("mounting %s: %w", t.path, err)
		}
	}
	return cmp.Or(
		unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}),
		unix.Sethostname([]byte("sandbox")),
	)
}

const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

func enterEmptyRoot() error {
	const stage = "/tmp"
	if err := mount("tmpfs", stage, inert, "mode=755,size=4m"); err != nil {
		return err
	}
	// The kernel mounts a new proc only while the old one is in sight. It is read-only because root on the
	// host could change kernel settings through it with no capability.
	if err := mount("proc", stage+"/proc", inert|unix.MS_RDONLY, ""); err != nil {
		return err
	}
	if err := unix.Chdir(stage); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detaching the host's root: %w", err)
	}
	return unix.Chdir("/")
}

func furnish(layout wire.Layout) error {
	scratch := fmt.Sprintf("mode=1777,size=%d", layout.TmpSize)
	err := cmp.Or(
		mount("tmpfs", "/tmp", inert, scratch),
		mount("tmpfs", "/dev/shm", inert, scratch),
		mount("tmpfs", wire.RunDir, inert, "mode=755,size=16m"),
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,max=32"),
	)
	links := map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/ptmx": "pts/ptmx",
		"/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2",
	}
	for _, set := range []map[string]string{links, layout.Links} {
		for path, target := range set {
			err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
		}
	}
	if err != nil {
		return err
	}
	return maskProc()
}

// maskProc hides the files of proc that tell of the host's other users and of its kernel.
func maskProc() error {
	const empty = "/sandbox/empty"
	if err := os.WriteFile(empty, nil, 0o644); err != nil {
		return err
	}
	for _, name := range []string{"keys", "kcore", "timer_list", "sched_debug", "slabinfo", "vmallocinfo", "kpageflags", "kpagecount", "kpagecgroup"} {
		if _, err := os.Stat("/proc/" + name); err != nil {
			continue
		}
		if err := unix.Mount(empty, "/proc/"+name, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("hiding /proc/%s: %w", name, err)
		}
	}
	return nil
}

func mount(fstype, path string, flags uintptr, options string) error {
	if err := cmp.Or(os.MkdirAll(path, 0o755), unix.Mount(fstype, path, fstype, flags, options)); err != nil {
		return fmt.Errorf("mounting %s at %s: %w", fstype, path, err)
	}
	return nil
}

// tree is a copy of a host's mount that is not attached anywhere yet.
type tree struct {
	fd   int // -1 for an empty folder that hides what is at path
	path string
	dir  bool
}

func grab(m wire.Mount) (tree, error) {
	if m.Source == "" {
		return tree{fd: -1, path: m.Path}, nil
	}
	source, err := unix.Openat2(unix.AT_FDCWD, m.Source, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return tree{}, fmt.Errorf("opening %s: %w", m.Source, err)
	}
	defer unix.Close(source)
	attributes := uint64(unix.MOUNT_ATTR_NOSUID)
	if !m.Device {
		attributes |= unix.MOUNT_ATTR_NODEV
	}
	if m.ReadOnly {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	fd, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	var st unix.Stat_t
	if err == nil {
		err = cmp.Or(unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes}), unix.Fstat(fd, &st))
	}
	if err != nil {
		return tree{}, fmt.Errorf("mounting %s (this needs Linux 5.12): %w", m.Source, err)
	}
	return tree{fd, m.Path, st.Mode&unix.S_IFMT == unix.S_IFDIR}, nil
}

func (t tree) attach() error {
	if t.fd < 0 {
		return mount("tmpfs", t.path, inert, "mode=755,size=64k") // Landlock keeps it empty
	}
	if _, err := os.Stat(t.path); err != nil {
		if t.dir {
			err = os.MkdirAll(t.path, 0o755)
		} else {
			err = cmp.Or(os.MkdirAll(filepath.Dir(t.path), 0o755), os.WriteFile(t.path, nil, 0o444))
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(unix.MoveMount(t.fd, "", unix.AT_FDCWD, t.path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS), unix.Close(t.fd))
}
