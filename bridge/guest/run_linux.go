package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/guest/trial"
	"mcp-sandbox/bridge/wire"
)

// patience is how long a guest waits to be told what to run, so that one whose bridge hangs does not stay.
const patience = 2 * time.Minute

func run(role string) error {
	if role == confine {
		return becomeServer()
	}
	if role == trial.Role {
		return trial.Run()
	}
	if os.Getpid() != 1 || role != Native && role != Container {
		return errors.New("the guest runs only as the first process of a sandbox")
	}
	// Go's own handlers would exit on these. A handler, unlike SIG_IGN, is not passed on to the server.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT)
	clock := newClock(patience)
	var pipes, cgroups []*os.File
	if role == Native {
		var layout wire.Layout
		if err := wire.Receive(os.Stdin, wire.FromBridge, &layout); err != nil {
			return err
		}
		if err := buildRoot(layout); err != nil || layout.Trial {
			return err
		}
		pipes, cgroups = inherited(3, 2), inherited(5, layout.Cgroups)
	}
	if os.Getenv(wire.Piped) == "true" {
		stdin, inErr := openPipe(wire.StdinPipe, syscall.O_RDONLY)
		stdout, outErr := openPipe(wire.StdoutPipe, syscall.O_WRONLY)
		if pipes = []*os.File{stdin, stdout}; inErr != nil || outErr != nil {
			return fmt.Errorf("opening the server's pipes: %w", cmp.Or(inErr, outErr))
		}
	}
	server, err := spawn(pipes, cgroups)
	if err != nil {
		return fmt.Errorf("starting the server: %w", err)
	}
	session, err := yamux.Server(stdio(), wire.Config())
	if err != nil {
		return err
	}
	go func() {
		<-session.CloseChan()
		os.Exit(0)
	}()
	return serve(role, session, server, clock)
}

// openPipe does not wait for the other end, as a bridge that has died would never open it.
func openPipe(path string, flag int) (*os.File, error) {
	fd, err := syscall.Open(path, flag|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.SetNonblock(fd, false)
	}
	return os.NewFile(uintptr(fd), path), err
}

func inherited(first, count int) (files []*os.File) {
	for fd := first; fd < first+count; fd++ {
		syscall.CloseOnExec(fd)
		files = append(files, os.NewFile(uintptr(fd), "inherited"))
	}
	return files
}

// stdio returns the stream to the bridge, made non-blocking so that waiting on it takes no thread.
func stdio() io.ReadWriteCloser {
	_, _ = syscall.SetNonblock(0, true), syscall.SetNonblock(1, true)
	return struct {
		io.Reader
		io.WriteCloser
	}{os.NewFile(0, "stdin"), os.NewFile(1, "stdout")}
}

func serve(role string, session *yamux.Session, server *server, clock *clock) error {
	var streams [3]*yamux.Stream
	for i := range streams {
		var err error
		if streams[i], err = session.AcceptStream(); err != nil {
			return err
		}
	}
	control, stdio, stderr := streams[0], streams[1], streams[2]
	var spec wire.Spec
	if err := wire.Receive(control, wire.FromBridge, &spec); err != nil {
		return err
	}
	clock.set(spec.Remaining)
	started := start(role, session, server, spec)
	if err := wire.Send(control, started); err != nil {
		return err
	}
	if started.Error == "" {
		go obey(control, server, clock)
		var output sync.WaitGroup
		if server.stdin != nil {
			go func() {
				_, _ = io.Copy(server.stdin, stdio)
				_ = server.stdin.Close()
				_, _ = io.Copy(io.Discard, stdio)
			}()
			output.Go(func() { forward(stdio, server.stdout) })
		}
		output.Go(func() { forward(stderr, server.stderr) })
		end := wire.Report{Code: server.wait(), Expired: clock.expired.Load()}
		if role == Container && end.Code != 0 {
			end.Hit = wire.LimitHit("/sys/fs/cgroup", "/sys/fs/cgroup/memory", "/sys/fs/cgroup/pids")
		}
		output.Wait()
		_ = wire.Send(control, end)
	}
	select {} // the bridge hangs up once it has read everything
}

func forward(to *yamux.Stream, from *os.File) {
	_, _ = io.CopyBuffer(to, struct{ io.Reader }{from}, make([]byte, 128<<10))
	_ = to.Close()
}

// start sets the sandbox up, gives up the rights that this took, and only then lets the server run.
func start(role string, session *yamux.Session, server *server, spec wire.Spec) wire.Report {
	err := cmp.Or(checkInodes(spec), writeFiles(spec))
	if err == nil {
		err = serveNetwork(session, spec, role == Native)
	}
	if err == nil {
		err = shield(role == Container)
	}
	if err != nil {
		return wire.Report{Error: err.Error(), Code: 125}
	}
	return server.release(spec.Process)
}

func obey(control io.Reader, server *server, clock *clock) {
	for {
		var c wire.Command
		if wire.Receive(control, wire.FromBridge, &c) != nil {
			os.Exit(0)
		}
		if c.Remaining != 0 {
			clock.set(c.Remaining)
		}
		if c.Terminate {
			_ = syscall.Kill(-server.pid, syscall.SIGTERM)
		}
	}
}
