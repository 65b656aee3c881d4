package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// confine is the role of the guest's child, which becomes the server.
const confine = "confine"

// becomeServer confines this thread and replaces the process with the server. exec keeps only the calling
// thread, so what is done to it is done to the server.
func becomeServer() error {
	runtime.LockOSThread()
	// A client may leak open files to the bridge, and on the native backend they have come this far.
	leakErr := unix.CloseRange(orderFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	syscall.CloseOnExec(orderFD)
	syscall.CloseOnExec(reportFD)
	var p wire.Process
	orders := os.NewFile(orderFD, "order")
	if err := wire.Receive(orders, wire.FromBridge, &p); err != nil {
		return err
	}
	if leakErr != nil && p.User == nil { // an engine passes none on, and may not know the call
		return fmt.Errorf("closing inherited files: %w", leakErr)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0) // out of memory, the guest is left to say so
	if err := dropRights(p.User); err != nil {
		return fmt.Errorf("dropping rights: %w", err)
	}
	report := os.NewFile(reportFD, "report")
	if p.Temp != "" && holdsSockets(p.Temp) {
		p.Env = append(p.Env, "TMPDIR="+p.Temp)
	} else if p.Temp != "" {
		fmt.Fprintln(os.Stderr, "mcp-sandbox: the shares hold no sockets here, so temporary files stay in the sandbox, where the client cannot open them")
	}
	path, err := locate(p)
	if err != nil {
		return wire.Send(report, step{Report: execFailure(p.Argv[0], err)})
	}
	unenforced, err := restrictFiles(p)
	if err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if len(p.Shares) > 0 {
		if err := handOverCalls(p, orders, report); err != nil {
			return err
		}
	}
	if _, err := install(syscallFilter(), 0); err != nil {
		return fmt.Errorf("seccomp: %w", err)
	}
	if err := limit(p); err != nil {
		return fmt.Errorf("setting limits: %w", err)
	}
	if err := wire.Send(report, step{Report: wire.Report{Unenforced: unenforced}}); err != nil {
		return err
	}
	return wire.Send(report, step{Report: execFailure(p.Argv[0], syscall.Exec(path, p.Argv, p.Env))})
}

func locate(p wire.Process) (string, error) {
	if err := os.Chdir(p.Dir); err != nil {
		return "", err
	}
	for _, v := range p.Env {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			_ = os.Setenv("PATH", path)
		}
	}
	return exec.LookPath(p.Argv[0])
}

func execFailure(program string, err error) wire.Report {
	code := 126
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		code = 127
	}
	return wire.Report{Error: fmt.Sprintf("cannot run %s in the sandbox: %v", program, err), Code: code}
}

func dropRights(user *wire.User) error {
	for c := uintptr(0); ; c++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); errors.Is(err, unix.EINVAL) && c > 0 {
			break // past the kernel's last capability
		} else if err != nil {
			return err
		}
	}
	if user != nil {
		if err := syscall.Setgroups(user.Groups); err != nil {
			return err
		}
		if err := syscall.Setresgid(user.GID, user.GID, user.GID); err != nil {
			return err
		}
		if err := syscall.Setresuid(user.UID, user.UID, user.UID); err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

// limit comes last, since Go itself may not fit in the server's limits.
func limit(p wire.Process) error {
	cgroups, _ := strconv.Atoi(os.Getenv(cgroupEnv))
	for fd := cgroupFD; fd < cgroupFD+cgroups; fd++ {
		if _, err := unix.Write(fd, []byte("0")); err != nil {
			return fmt.Errorf("joining a cgroup: %w", err)
		}
		_ = unix.Close(fd)
	}
	for resource, most := range map[int]uint64{unix.RLIMIT_DATA: p.Data, unix.RLIMIT_NPROC: p.Tasks} {
		if most == 0 {
			continue
		}
		var now unix.Rlimit
		if unix.Getrlimit(resource, &now) == nil && now.Max <= most {
			continue // it is lower already, and could not be raised
		}
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most}); err != nil {
			return err
		}
	}
	// A core dump would hand the server's memory to a program of the host.
	return unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
}
