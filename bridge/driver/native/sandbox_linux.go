package native

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/widen"
)

// guestThreads is room for the guest under RLIMIT_NPROC, which counts the whole user namespace.
const guestThreads = 8

// platform makes root an ordinary uid inside.
func platform() (plan.Platform, error) {
	return plan.Platform{Arch: runtime.GOARCH, UID: cmp.Or(os.Geteuid(), 1000), GID: cmp.Or(os.Getegid(), 1000), System: systemPaths()}, nil
}

type sandbox struct {
	spec   local.Spec
	cmd    *exec.Cmd
	stream pipes // the guest's stdio
	server pipes
	words  local.Words
	cgroup cgroup

	counters wire.Counters
	counting sync.Mutex
	hits     wire.Hits // the most that the cgroup has shown
}

type pipes struct {
	io.ReadCloser
	to io.WriteCloser
}

func (p pipes) Write(b []byte) (int, error) { return p.to.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.to.Close(), p.ReadCloser.Close()) }

func (d nativeDriver) create(_ context.Context, spec local.Spec) (local.Isolated, error) {
	s := &sandbox{spec: spec, cmd: guestCommand(spec.Platform), hits: wire.Hits{}}
	if err := s.startGuest(d.machine.Dir); err != nil {
		_ = s.server.Close()
		return nil, err
	}
	s.cgroup = newCgroup(d.machine.Dir.ID(), spec, s.cmd.Process.Pid) // while the guest waits for its layout
	s.counters = wire.OpenCounters(s.cgroup.dirs...)
	return s, nil
}

func (s *sandbox) startGuest(dir state.Dir) error {
	serverIn, toServer, stdinErr := os.Pipe()
	fromServer, serverOut, stdoutErr := os.Pipe()
	defer serverIn.Close()
	defer serverOut.Close()
	toGuest, inErr := s.cmd.StdinPipe()
	fromGuest, outErr := s.cmd.StdoutPipe()
	s.server, s.stream = pipes{widen.OnDemand(fromServer), toServer}, pipes{fromGuest, toGuest}
	if err := cmp.Or(stdinErr, stdoutErr, inErr, outErr); err != nil {
		return err
	}
	s.cmd.ExtraFiles = []*os.File{serverIn, serverOut}
	s.cmd.Stderr = &s.words
	if err := s.cmd.Start(); err != nil {
		return errBlocked(dir, err)
	}
	return nil
}

func guestCommand(p plan.Platform) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{"mcp-sandbox", wire.Arg, guest.Native},
		Env:  []string{"GOMAXPROCS=2"},
		Dir:  "/",
		SysProcAttr: &syscall.SysProcAttr{
			Setsid: true, // away from the terminal, and from signals to the client's process group
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
				unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: p.UID, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: p.GID, HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_KILL, unix.CAP_NET_BIND_SERVICE, unix.CAP_SYS_PTRACE},
		},
	}
}

func (s *sandbox) Handle() driver.Handle {
	pid := s.cmd.Process.Pid
	born, _ := processState(pid)
	return driver.Handle{Backend: backend.Native, PID: pid, Born: born, Cgroup: strings.Join(s.cgroup.dirs, "\n")}
}

func (s *sandbox) Start(_ context.Context, p *wire.Process) (io.ReadWriteCloser, []string, error) {
	here := thisHost()
	var unenforced []string
	if !s.cgroup.memory {
		p.Data = uint64(s.spec.Memory)
		unenforced = append(unenforced, s.cgroup.lacks(backend.MemoryGap, "memory", here))
	} else if s.cgroup.swaps {
		unenforced = append(unenforced, backend.SwapGap.Because("the kernel's cgroups do not account for it"))
	}
	if !s.cgroup.pids {
		p.Tasks = uint64(s.spec.Processes + guestThreads)
		if here.uid == 0 { // who is exempt from that
			unenforced = append(unenforced, s.cgroup.lacks(backend.ProcessGap, "pids", here))
		}
	}
	if !s.cgroup.cpu {
		unenforced = append(unenforced, s.cgroup.lacks(backend.CPUGap, "cpu", here))
	}
	layout := systemLayout(s.spec.Mounts)
	layout.TmpSize, layout.Cgroups = s.spec.TmpSize(), s.cgroup.joins
	return countedStream{s.stream, s}, unenforced, wire.Send(s.stream, layout)
}

// countedStream reads the cgroup before it hangs up. The guest then exits, and systemd removes its scope at once.
type countedStream struct {
	pipes
	sandbox *sandbox
}

func (c countedStream) Close() error {
	c.sandbox.Hits()
	return c.pipes.Close()
}

func (s *sandbox) Stdio() (io.WriteCloser, io.ReadCloser) { return s.server.to, s.server.ReadCloser }

// Connection implements local.Reachable. A guest that names another of its files gains nothing, as it has that already.
func (s *sandbox) Connection(fd int) (conn *net.TCPConn) {
	_ = s.cmd.Process.WithHandle(func(guest uintptr) {
		own, err := unix.PidfdGetfd(int(guest), fd, 0) // Yama's strictest mode refuses
		if err != nil {
			return
		}
		file := os.NewFile(uintptr(own), "connection")
		defer file.Close()
		if socket, err := net.FileConn(file); err == nil {
			if conn, _ = socket.(*net.TCPConn); conn == nil {
				_ = socket.Close()
			}
		}
	})
	return conn
}

// Hits implements local.Counted.
func (s *sandbox) Hits() wire.Hits {
	s.counting.Lock()
	defer s.counting.Unlock()
	s.counters.Raise(s.hits)
	return maps.Clone(s.hits)
}

func (s *sandbox) Remove() local.ExitDetails {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // PID 1 is reaped only after all else in its namespace
	_ = s.server.to.Close()
	details := local.ExitDetails{Hit: s.Hits().Since(nil), Words: s.words.String()}
	s.counters.Close()
	s.cgroup.remove()
	return details
}
