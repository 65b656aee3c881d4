package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"mcp-sandbox/bridge/guest/boot"
	"mcp-sandbox/bridge/guest/wire"
)

// patience is how long a guest waits to be told what to run, so that one whose bridge hangs does not stay.
const patience = 2 * time.Minute

func run(role string) error {
	switch {
	case role == confine:
		return becomeServer()
	case os.Getpid() == 1 && (role == Native || role == Container || role == VM):
		return runAsInit(role)
	}
	return errors.New("the guest runs only as the first process of a sandbox")
}

func runAsInit(role string) (err error) {
	// Go's own handlers would exit on these. A handler, unlike SIG_IGN, is not passed on to the server.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT)
	clock := newClock(patience)
	var pipes, cgroups []*os.File
	switch {
	case role != Container:
		layout, err := layoutFor(role)
		if err != nil {
			return err
		}
		for _, path := range layout.Cgroups {
			join, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return fmt.Errorf("opening the server's cgroup: %w", err)
			}
			cgroups = append(cgroups, join)
		}
		if err := buildRoot(layout); err != nil || layout.CheckOnly {
			return err
		}
		if role == Native {
			pipes = inherited(2)
		}
	case os.Getenv(wire.Piped) == "true":
		if pipes, err = namedPipes(); err != nil {
			return fmt.Errorf("opening the server's pipes: %w", err)
		}
	}
	server, err := spawn(pipes, cgroups)
	if err != nil {
		return fmt.Errorf("starting the server: %w", err)
	}
	session := wire.GuestEnd(stdio())
	go func() {
		<-session.CloseChan()
		os.Exit(0)
	}()
	return serve(role, session, server, clock)
}

func layoutFor(role string) (layout wire.Layout, err error) {
	if role == VM {
		return boot.Run()
	}
	err = wire.Receive(os.Stdin, wire.FromBridge, &layout)
	return layout, err
}

// namedPipes returns the server's stdin and stdout in a container.
func namedPipes() ([]*os.File, error) {
	stdin, inErr := openPipe(wire.StdinPipe, syscall.O_RDONLY)
	stdout, outErr := openPipe(wire.StdoutPipe, syscall.O_WRONLY)
	return []*os.File{stdin, stdout}, cmp.Or(inErr, outErr)
}

// openPipe does not wait for the other end, as a bridge that has died would never open it.
func openPipe(path string, flag int) (*os.File, error) {
	fd, err := syscall.Open(path, flag|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.SetNonblock(fd, false)
	}
	return os.NewFile(uintptr(fd), path), err
}

// inherited returns the files that the guest was given after its own stdio.
func inherited(count int) (files []*os.File) {
	const first = 3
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
