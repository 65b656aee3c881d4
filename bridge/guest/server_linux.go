package guest

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// Descriptors of the process that becomes the server.
const (
	orderFD   = 3 // brings its wire.Process
	reportFD  = 4 // takes its steps, and is closed by a successful exec
	cgroupFD  = 5 // and up
	cgroupEnv = "CGROUPS"
)

// server is the guest's one child. It is spawned early, while the guest still has the rights that confining it takes.
type server struct {
	pid                   int
	stdin, stdout, stderr *os.File
	order, report         *os.File
	renames               io.ReadWriter
	refusals              chan wire.Refusal
}

// step is what the guest's child says on its way to becoming the server.
type step struct {
	wire.Report
	Listener int // if not 0, the descriptor from which the guest is to take its calls
}

// spawn gives the server pipes as its stdin and stdout, if there are any. The guest then has no end of those.
func spawn(pipes, cgroups []*os.File) (*server, error) {
	var failed error
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		failed = cmp.Or(failed, err)
		return r, w
	}
	s := &server{refusals: make(chan wire.Refusal, 1024)}
	theirs := make([]*os.File, cgroupFD) // by descriptor
	if pipes != nil {
		copy(theirs, pipes)
	} else {
		theirs[0], s.stdin = pipe()
		s.stdout, theirs[1] = pipe()
	}
	s.stderr, theirs[2] = pipe()
	theirs[orderFD], s.order = pipe()
	s.report, theirs[reportFD] = pipe()
	if failed != nil {
		return nil, failed
	}
	for _, f := range theirs[len(pipes):orderFD] {
		_ = f.Chmod(0o666) // so that /dev/stdout opens for a server with another uid
	}
	theirs = append(theirs, cgroups...)
	// Not /proc/self/exe: on the native backend that is on a writable mount of the host.
	p, err := os.StartProcess(wire.GuestPath, []string{"guest", wire.Arg, confine}, &os.ProcAttr{
		Env:   []string{"GOMAXPROCS=1", cgroupEnv + "=" + strconv.Itoa(len(cgroups))},
		Files: theirs,
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return nil, err
	}
	for _, f := range theirs {
		_ = f.Close()
	}
	s.pid = p.Pid
	return s, nil
}

// release lets the server run, and reports how that went.
func (s *server) release(p wire.Process) wire.Report {
	var said step
	err := wire.Send(s.order, p)
	if err == nil {
		err = wire.Receive(s.report, wire.FromGuest, &said)
	}
	if said.Listener != 0 {
		if err := s.takeCalls(said.Listener, p); err != nil {
			return unchecked(err)
		}
		err = wire.Receive(s.report, wire.FromGuest, &said)
	}
	if err != nil {
		_ = syscall.Kill(s.pid, syscall.SIGKILL)
		why, _ := io.ReadAll(io.LimitReader(s.stderr, 2000))
		return wire.Report{Error: "confining the server: " + string(why), Code: 125}
	}
	_ = wire.Receive(s.report, wire.FromGuest, &said) // another comes only if exec failed
	return said.Report
}

// wait reaps orphans until the server exits, ends what it left behind, and returns its exit code as a shell would.
func (s *server) wait() int {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 125
		}
		if pid != s.pid {
			continue
		}
		_ = unix.Kill(-1, unix.SIGKILL)
		if status.Signaled() {
			return 128 + int(status.Signal())
		}
		return status.ExitStatus()
	}
}
