package seatbelt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// startLimit is how long sandbox-exec may take to start the server.
const startLimit = 30 * time.Second

// sandbox is the bridge's side of a watcher.
type sandbox struct {
	dir     state.Dir
	watcher *exec.Cmd
	trail   trail
	release func() // what else goes with it

	stdin, stdout, stderr           *os.File
	orders, reports                 *os.File
	launcherOrders, launcherReports *os.File

	sending  sync.Mutex
	deadline atomic.Int64 // in Unix nanoseconds, so by the wall clock
	killed   atomic.Bool
	done     chan struct{}
	exit     driver.Exit
}

// startWatcher starts a watcher, which waits for its first order.
func startWatcher(dir state.Dir, self, id string) (*sandbox, error) {
	s := &sandbox{dir: dir, done: make(chan struct{})}
	var theirs []*os.File
	defer func() { closeAll(theirs...) }()
	for _, ours := range []**os.File{&s.stdin, &s.stdout, &s.stderr, &s.orders, &s.reports, &s.launcherOrders, &s.launcherReports} {
		r, w, err := os.Pipe()
		if err != nil {
			s.closePipes(s.stdout, s.stderr)
			return nil, err
		}
		if ours == &s.stdin || ours == &s.orders || ours == &s.launcherOrders {
			r, w = w, r
		}
		*ours, theirs = r, append(theirs, w)
	}
	s.watcher = &exec.Cmd{
		Path: self, Args: []string{self, wire.Arg, watchRole}, Env: []string{"GOMAXPROCS=2"}, Dir: "/",
		Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2], ExtraFiles: theirs[3:], SysProcAttr: ownSession(),
	}
	if err := s.watcher.Start(); err != nil {
		s.closePipes(s.stdout, s.stderr)
		return nil, errNoWatcher(err)
	}
	s.trail = trail{Format: trailFormat, ID: id, Watcher: identify(s.watcher.Process.Pid)}
	return s, nil
}

func errNoWatcher(cause error) error {
	return hint.With(fmt.Errorf("the sandbox's watcher did not start: %w", cause), "if mcp-sandbox was upgraded or moved meanwhile, restart the client")
}

func (s *sandbox) closePipes(more ...*os.File) {
	closeAll(append(more, s.stdin, s.orders, s.reports, s.launcherOrders, s.launcherReports)...)
}

// run has the watcher start confine, which is sandbox-exec with the launcher, and the launcher become c. If that fails,
// nothing is left.
func (s *sandbox) run(ctx context.Context, confine []string, c command, ttl time.Duration, h driver.Hooks) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.closePipes() })
	err := h.Created(driver.Handle{Backend: backend.Seatbelt, Tier: label, PID: s.trail.Watcher.PID, Born: s.trail.Watcher.Born})
	if err == nil {
		err = s.launch(confine, c, ttl)
	}
	if stop() && err == nil {
		go s.follow(h.Stderr)
		return nil
	}
	_ = s.remove() // the caller confirms it with Kill
	_ = s.stderr.SetReadDeadline(time.Now().Add(time.Second))
	if said, _ := io.ReadAll(io.LimitReader(s.stderr, 1000)); len(said) > 0 && err != nil {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(said)))
	}
	closeAll(s.stdout, s.stderr)
	return cmp.Or(ctx.Err(), err)
}

func (s *sandbox) launch(confine []string, c command, ttl time.Duration) error {
	s.deadline.Store(time.Now().Add(ttl).UnixNano())
	var started watchReport
	err := s.send(watchOrder{Argv: confine, Deadline: s.Deadline()})
	if err == nil {
		err = wire.Receive(s.reports, wire.FromGuest, &started)
	}
	if err != nil {
		return errNoWatcher(err)
	}
	var failure string
	if s.trail.Server = started.Server; started.Error != "" || wire.Receive(s.launcherReports, wire.FromGuest, &failure) != nil {
		err := fmt.Errorf("%s did not start a sandbox: %s", label, cmp.Or(started.Error, "sandbox-exec ended"))
		return hint.With(err, "it cannot start inside another sandbox; otherwise %s", useDocker)
	}
	if s.trail.Watcher.Born == "" || s.trail.Server.Born == "" {
		return hint.With(errors.New("the sandbox's processes cannot be listed, so it could not be ended"), useDocker)
	}
	if _, err := s.dir.Mkdir(folder); err != nil {
		return err
	}
	if err := state.WriteTOML(s.trail.path(s.dir), s.trail); err != nil {
		return err
	}
	if err := wire.Send(s.launcherOrders, c); err != nil {
		return fmt.Errorf("the sandbox ended before its server started: %w", err)
	}
	if wire.Receive(s.launcherReports, wire.FromGuest, &failure) == nil { // the pipe closes as it becomes the server
		return hint.With(errors.New(failure), "check the entry's command")
	}
	return nil
}

// remove ends whatever the watcher has not. Until it is waited for, its PID and so its session are nobody else's.
func (s *sandbox) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), endLimit)
	defer cancel()
	s.closePipes()
	err := s.trail.end(ctx, s.dir)
	_ = s.watcher.Process.Kill()
	_ = s.watcher.Wait()
	return err
}

func (s *sandbox) follow(stderr io.Writer) {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(stderr, s.stderr)
		_, _ = io.Copy(io.Discard, s.stderr) // a broken log must not stall the server
	}()
	var last watchReport
	lost := wire.Receive(s.reports, wire.FromGuest, &last) != nil
	s.exit = driver.Exit{Code: last.Code, Expired: last.Expired}
	if lost {
		s.exit = driver.Exit{Code: driver.KilledCode, Expired: !time.Now().Before(s.Deadline())}
	}
	switch err := s.remove(); {
	case err != nil, last.Error != "":
		s.exit.Cause = cmp.Or(err, errors.New(last.Error))
	case lost && !s.killed.Load() && !s.exit.Expired:
		s.exit.Cause = errors.New("the sandbox was ended from outside")
	}
	s.release()
	_ = s.stdout.SetReadDeadline(time.Now()) // see Read
	select {
	case <-copied:
	case <-time.After(time.Second): // nobody reads our stderr, or a child that was not found holds the pipe
	}
	_ = s.stderr.Close()
	close(s.done)
}

// Read ends with what has arrived once the sandbox is gone, even if a child that was not found holds the pipe.
func (s *sandbox) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		n, err = readNow(s.stdout, p)
	}
	if err != nil {
		_, err = s.stdout.Close(), io.EOF
	}
	return n, err
}

func (s *sandbox) Write(p []byte) (int, error) { return s.stdin.Write(p) }
func (s *sandbox) Close() error                { return s.stdin.Close() }
func (s *sandbox) Deadline() time.Time         { return time.Unix(0, s.deadline.Load()) }

func (s *sandbox) SetDeadline(t time.Time) (time.Time, error) {
	s.deadline.Store(t.UnixNano())
	return t, s.send(watchOrder{Deadline: t})
}

func (s *sandbox) Terminate() { go func() { _ = s.send(watchOrder{Terminate: true}) }() }

func (s *sandbox) send(order watchOrder) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return wire.Send(s.orders, order)
}

// Kill does not rely on the watcher: follow stops waiting for it, and ends what is left.
func (s *sandbox) Kill() {
	s.killed.Store(true)
	_ = s.orders.Close()
	_ = s.reports.SetReadDeadline(time.Now())
}

func (s *sandbox) Wait() driver.Exit {
	<-s.done
	return s.exit
}
