package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/widen"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// guestThreads is room for the guest under RLIMIT_NPROC, which counts the whole user namespace.
const guestThreads = 8

// Platform implements backend.Backend. Root becomes an ordinary uid inside.
func (Backend) Platform(context.Context, string, io.Writer) (backend.Platform, error) {
	return backend.Platform{Arch: runtime.GOARCH, UID: cmp.Or(os.Geteuid(), 1000), GID: cmp.Or(os.Getegid(), 1000)}, nil
}

type sandbox struct {
	spec   backend.Spec
	cmd    *exec.Cmd
	stream pipes
	server pipes
	words  backend.Words
	cgroup cgroup
}

type pipes struct {
	io.ReadCloser
	to io.WriteCloser
}

func (p pipes) Write(b []byte) (int, error) { return p.to.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.to.Close(), p.ReadCloser.Close()) }

// Create implements backend.Backend.
func (b Backend) Create(_ context.Context, spec backend.Spec) (backend.Sandbox, error) {
	s := &sandbox{spec: spec, cgroup: newCgroup(b.Owner, spec)}
	defer s.cgroup.closeFiles()
	s.cmd = guestCommand(spec.Platform)
	serverIn, toServer, stdinErr := os.Pipe()
	fromServer, serverOut, stdoutErr := os.Pipe()
	defer serverIn.Close()
	defer serverOut.Close()
	s.server = pipes{widen.OnDemand(fromServer), toServer}
	s.cmd.ExtraFiles, s.cmd.Stderr = append([]*os.File{serverIn, serverOut}, s.cgroup.joins...), &s.words
	var inErr, outErr error
	s.stream.to, inErr = s.cmd.StdinPipe()
	s.stream.ReadCloser, outErr = s.cmd.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr, inErr, outErr); err != nil {
		s.cgroup.remove()
		_ = s.server.Close()
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		s.cgroup.remove()
		_ = s.server.Close()
		return nil, errNoNamespaces(err)
	}
	return s, nil
}

func guestCommand(p backend.Platform) *exec.Cmd {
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
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP, unix.CAP_KILL, unix.CAP_NET_BIND_SERVICE},
		},
	}
}

func (s *sandbox) Handle() backend.Handle {
	pid := s.cmd.Process.Pid
	born, _ := processState(pid)
	return backend.Handle{Backend: "native", PID: pid, Born: born, Cgroup: strings.Join(s.cgroup.dirs, "\n")}
}

func (s *sandbox) Start(_ context.Context, p *wire.Process) (io.ReadWriteCloser, []string, error) {
	var unenforced []string
	if !s.cgroup.memory {
		p.Data = uint64(s.spec.Memory)
		unenforced = append(unenforced, "the memory limit holds per process, not for the whole sandbox (no cgroup can be had)")
	}
	if !s.cgroup.pids {
		if p.Tasks = uint64(s.spec.Processes + guestThreads); os.Geteuid() == 0 {
			unenforced = append(unenforced, "the process limit does not hold for root (no cgroup can be had)")
		}
	}
	if !s.cgroup.cpu {
		unenforced = append(unenforced, "the CPU limit does not hold (no cgroup can be had)")
	}
	layout := systemLayout(s.spec.Mounts)
	layout.TmpSize, layout.Cgroups = s.spec.TmpSize(), len(s.cgroup.joins)
	return s.stream, unenforced, wire.Send(s.stream, layout)
}

// Stdio returns the server's stdin and stdout, which need not pass through the guest here. The caller closes stdout.
func (s *sandbox) Stdio() (io.WriteCloser, io.ReadCloser) { return s.server.to, s.server.ReadCloser }

func (s *sandbox) Remove() backend.Remains {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // PID 1 is reaped only after all else in its namespace
	_ = s.server.to.Close()
	remains := backend.Remains{Hit: wire.LimitHit(s.cgroup.dirs...), Words: s.words.String()}
	s.cgroup.remove()
	return remains
}

// Check tries to build an empty sandbox, to learn whether this system lets the user do so.
func Check(ctx context.Context) error {
	platform, _ := Backend{}.Platform(ctx, "", nil)
	var layout, words strings.Builder
	if err := wire.Send(&layout, wire.Layout{TmpSize: 1 << 20, Trial: true}); err != nil {
		return err
	}
	cmd := guestCommand(platform)
	cmd.Stdin, cmd.Stderr = strings.NewReader(layout.String()), &words
	if err := cmd.Run(); err != nil {
		return errNoNamespaces(errors.New(cmp.Or(strings.TrimSpace(words.String()), err.Error())))
	}
	return nil
}

func errNoNamespaces(cause error) error {
	return hint.With(fmt.Errorf("the native backend cannot make namespaces here: %w", cause), "%s", howToAllow(readSetting))
}

func readSetting(name string) string {
	data, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	return strings.TrimSpace(string(data))
}

// howToAllow names the switch that this system has turned off.
func howToAllow(setting func(string) string) string {
	self, _ := os.Executable()
	switch {
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return fmt.Sprintf(`AppArmor forbids them. As root, write 'abi <abi/4.0>, profile mcp-sandbox "%s" flags=(unconfined) { userns, }' `+
			"to /etc/apparmor.d/mcp-sandbox and run: apparmor_parser -r /etc/apparmor.d/mcp-sandbox", self)
	case setting("kernel.unprivileged_userns_clone") == "0":
		return "sudo sysctl kernel.unprivileged_userns_clone=1"
	case setting("user.max_user_namespaces") == "0":
		return "sudo sysctl user.max_user_namespaces=15000"
	}
	return "allow user namespaces (containers often forbid them), or install Docker or Podman and use --backend container"
}

// Kill ends the sandbox that h names, and returns nil once all its processes are gone.
func (Backend) Kill(ctx context.Context, h backend.Handle) error {
	process, err := os.FindProcess(h.PID) // holds a pidfd, so the check below stays true
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	for {
		if born, alive := processState(h.PID); born != h.Born || !alive {
			cgroup{dirs: strings.FieldsFunc(h.Cgroup, func(r rune) bool { return r == '\n' })}.remove()
			return nil
		}
		_ = process.Kill()
		select {
		case <-ctx.Done():
			return fmt.Errorf("process %d is still there: %w", h.PID, ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// processState returns when a process started, and whether any of its threads still runs.
func processState(pid int) (born string, alive bool) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 {
		return "", false
	}
	state, threads, start := fields[0], fields[17], fields[19]
	return strings.TrimSpace(string(boot)) + "/" + start, state != "Z" && state != "X" || threads != "1"
}
