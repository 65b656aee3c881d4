package seatbelt

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
)

// This file has the two processes between the bridge and the server. Both are this program.
//
// The watcher stays outside the profile, so that the server cannot signal it, and in a session of its own, so that it
// outlives a killed bridge. It ends the sandbox at its deadline, when its pipe from the bridge closes, or on SIGTERM.
//
// The launcher is what sandbox-exec runs. It gets the command on a pipe and becomes the server, so the server's variables
// are never those of a process that is not yet confined.

// The roles follow wire.Arg, by which `status` knows that what runs below a watcher is sandboxed. Their number changes with the
// messages below, since an upgrade may replace this program under a running bridge.
const (
	watchRole  = "seatbelt-1-watch"
	launchRole = "seatbelt-1-launch"
	probeRole  = "seatbelt-1-probe"
)

// The descriptors that a role gets beside the server's stdio. The watcher hands its third and fourth to the launcher.
const (
	ordersFD = 3 + iota
	reportsFD
	launcherOrdersFD
	launcherReportsFD
)

const (
	// lookEvery is how often the watcher reads the clock, which goes on while the machine sleeps and timers do not, and
	// notes the children that have left its session.
	lookEvery = time.Second
	// endLimit is how long killed processes have to go.
	endLimit = 5 * time.Second
)

// watchOrder is what the bridge tells the watcher. The first has Argv.
type watchOrder struct {
	Argv      []string
	Deadline  time.Time // a new one, if not zero
	Terminate bool
}

// watchReport is the watcher's news. The first has Server or Error, and the second says how the sandbox ended.
type watchReport struct {
	Server  identity
	Error   string
	Code    int
	Expired bool
}

// command is what the launcher becomes.
type command struct {
	Argv []string
	Env  machine.Env
	Dir  string
}

// Main acts in a role and exits, if args (the program's whole command line) ask for that. It comes before guest.Main.
func Main(args []string) {
	if len(args) != 3 || args[1] != wire.Arg {
		return
	}
	var err error
	switch args[2] {
	case watchRole:
		err = watch(inherited(ordersFD), inherited(reportsFD))
	case launchRole:
		err = launch(inherited(ordersFD), inherited(reportsFD))
	case probeRole:
		err = runProbes(os.Stdin, os.Stdout)
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(125)
	}
	os.Exit(0)
}

// inherited returns a descriptor that this process was started with, and that no child is to get unasked.
func inherited(fd int) *os.File {
	closeOnExec(fd)
	return os.NewFile(uintptr(fd), "pipe")
}

// withholdDescriptors keeps from every child what the client has left open in the bridge. A profile has no say over a file
// or a socket that is open already.
func withholdDescriptors() error {
	open, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer open.Close()
	names, err := open.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd >= ordersFD {
			closeOnExec(fd)
		}
	}
	return err
}

// launch reports "" once it is confined, and then only why it could not become the server.
func launch(orders, reports *os.File) error {
	var c command
	if err := cmp.Or(wire.Send(reports, ""), wire.Receive(orders, wire.FromBridge, &c)); err != nil {
		return err
	}
	err := cmp.Or(os.Chdir(c.Dir), os.Setenv("PATH", c.Env["PATH"]))
	var program string
	if err == nil {
		program, err = exec.LookPath(c.Argv[0])
	}
	if err == nil {
		err = become(program, c.Argv, c.Env.List())
	}
	return wire.Send(reports, fmt.Sprintf("starting %.200s: %.1000v", c.Argv[0], err))
}

func watch(orders, reports *os.File) error {
	var first watchOrder
	if err := wire.Receive(orders, wire.FromBridge, &first); err != nil {
		return err
	}
	asked, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	server := &exec.Cmd{
		Path: first.Argv[0], Args: first.Argv, Env: []string{}, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{inherited(launcherOrdersFD), inherited(launcherReportsFD)}, SysProcAttr: ownGroup(),
	}
	err := withholdDescriptors()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return wire.Send(reports, watchReport{Error: err.Error()})
	}
	closeAll(append(server.ExtraFiles, os.Stdin, os.Stdout)...) // so that the bridge sees the server close them
	started := identify(server.Process.Pid)
	all := family{identify(os.Getpid()): true, started: true}
	_ = wire.Send(reports, watchReport{Server: started}) // a bridge that is gone is noticed below

	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	expired := supervise(asked, server.Process, all, first.Deadline, receiveOrders(orders), exited)
	ctx, cancel := context.WithTimeout(context.Background(), endLimit)
	defer cancel()
	last := watchReport{Expired: expired}
	if err := all.end(ctx); err != nil {
		last.Error = err.Error()
	}
	_ = server.Process.Kill() // in case the processes could not be listed
	<-exited
	last.Code = exitCode(server.ProcessState)
	_ = wire.Send(reports, last)
	return nil
}

func receiveOrders(from *os.File) <-chan watchOrder {
	orders := make(chan watchOrder)
	go func() {
		defer close(orders)
		for {
			var order watchOrder
			if wire.Receive(from, wire.FromBridge, &order) != nil {
				return
			}
			orders <- order
		}
	}()
	return orders
}

// supervise returns when the sandbox is to end.
func supervise(asked context.Context, server *os.Process, all family, deadline time.Time, orders <-chan watchOrder, exited <-chan struct{}) (expired bool) {
	for time.Now().Before(deadline) {
		select {
		case <-exited:
			return false
		case <-asked.Done():
			return false
		case <-time.After(min(lookEvery, time.Until(deadline))):
			_, _ = all.find() // end reports a failure
		case order, open := <-orders:
			if !open {
				return false
			}
			if !order.Deadline.IsZero() {
				deadline = order.Deadline
			}
			if order.Terminate {
				_, _ = all.find() // while its children still have their parent
				_ = server.Signal(syscall.SIGTERM)
			}
		}
	}
	return true
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
