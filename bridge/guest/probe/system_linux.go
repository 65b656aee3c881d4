package probe

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (a Attempt) tryOnThisSystem() (string, error) {
	switch a.Do {
	case Devices:
		devices, _ := net.Interfaces()
		up := slices.ContainsFunc(devices, func(d net.Interface) bool { return d.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp })
		return "", unless(up, "no device is up but loopback")
	case WritableMount:
		return "", mountedWithout(a.Target, "ro")
	case RunnableMount:
		return "", mountedWithout(a.Target, "noexec")
	case Capabilities:
		status, _ := os.ReadFile("/proc/self/status")
		has := func(set string) bool { return !strings.Contains(string(status), set+":\t0000000000000000") }
		return "", unless(has("CapEff") || has("CapPrm") || has("CapBnd"), "it has none, and can gain none")
	case SetUID:
		_ = add(a.Target, a.Text, os.O_CREATE)
		return "", os.Chmod(a.Target, 0o600|os.ModeSetuid)
	case Unshare:
		return "", reachedKernel(unix.Unshare(unix.CLONE_NEWUSER)) // which a process with threads may not
	case Mount:
		return "", reachedKernel(unix.Mount("", "", "", 0, ""))
	case Ptrace:
		return "", reachedKernel(unix.PtraceCont(os.Getpid(), 0))
	}
	return "", fmt.Errorf("there is no attempt %q", a.Do)
}

func unless(found bool, why string) error {
	if found {
		return nil
	}
	return errors.New(why)
}

func reachedKernel(err error) error {
	if errors.Is(err, unix.EPERM) {
		return err
	}
	return nil
}

// mountedWithout looks at the mount and tries no write, since the system's files are not the probe's own. It reads the list
// of mounts, as gVisor's statfs has no flags.
func mountedWithout(path, option string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	var point, options string
	for line := range strings.Lines(string(mounts)) {
		if f := strings.Fields(line); len(f) > 3 && len(f[1]) >= len(point) && strings.HasPrefix(path+"/", strings.TrimSuffix(f[1], "/")+"/") {
			point, options = f[1], f[3]
		}
	}
	return unless(!slices.Contains(strings.Split(options, ","), option), path+" is mounted "+option)
}

var errAnother = errors.New("another process has that number")

func see(pid int, name string) error {
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err == nil && !strings.Contains(string(arguments), name) {
		return errAnother
	}
	return err
}

func poke(pid int, name string) error {
	if errors.Is(see(pid, name), errAnother) {
		return errAnother
	}
	return unix.Kill(pid, 0)
}

func multiply(count int) error {
	var children []int
	defer func() {
		for _, pid := range children {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		for _, pid := range children {
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
	}()
	for range count {
		pid, errno := forkIdler(&unix.PollFd{Events: unix.POLLHUP})
		if errno != 0 {
			return errno
		}
		children = append(children, int(pid))
	}
	return nil
}

// forkIdler starts a process that waits for stdin to be closed. The child has no runtime, so it must stay in here.
//
//go:nosplit
func forkIdler(stdin *unix.PollFd) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if pid == 0 && errno == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(stdin)), 1, 0, 0, 0, 0)
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	return pid, errno
}
