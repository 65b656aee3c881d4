package local

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
)

// sandbox is the driver.Sandbox of a guest.
type sandbox struct {
	io.Reader
	io.WriteCloser

	isolated Isolated
	engine   Engine // may be nil
	limits   plan.Limits
	session  *yamux.Session
	stream   io.Closer
	control  *yamux.Stream

	sending  sync.Mutex
	deadline atomic.Int64 // in Unix nanoseconds, so by the wall clock
	killed   atomic.Bool
	done     chan struct{}
	exit     driver.Exit

	settling sync.Mutex
	settles  uint64            // how many have been asked for
	settled  chan wire.Settled // has the latest answer, and is closed after the guest's last report

	counted             Counted // may be nil
	counting            sync.Mutex
	guestHits, toldHits wire.Hits // as of the last Settle, and the last LimitSince
}

func (s *sandbox) Deadline() time.Time { return time.Unix(0, s.deadline.Load()) }

func (s *sandbox) SetDeadline(t time.Time) (time.Time, error) {
	s.deadline.Store(t.UnixNano())
	return t, s.send(wire.Command{Remaining: max(time.Until(t), 1)})
}

func (s *sandbox) Terminate() { go func() { _ = s.send(wire.Command{Terminate: true}) }() }

func (s *sandbox) send(c wire.Command) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return wire.Send(s.control, c)
}

func (s *sandbox) Kill() {
	s.killed.Store(true)
	go s.hangUp()
}

func (s *sandbox) hangUp() {
	_ = s.stream.Close() // first, to free a write that the guest is not reading
	_ = s.session.Close()
}

func (s *sandbox) Wait() driver.Exit {
	<-s.done
	return s.exit
}

func (s *sandbox) follow(stderr io.Reader, h driver.Hooks) {
	last := driver.Tail{Size: 64 << 10} // an interpreter names the limit first, and then prints every stack
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(&last, h.Stderr), stderr)
		_, _ = io.Copy(&last, stderr) // a broken log must not stall the server
	}()
	report, lost := s.awaitEnd(h.Refused)
	s.hangUp()
	details := s.isolated.Remove()
	select {
	case <-copied:
	case <-time.After(time.Second): // nobody reads our stderr
	}
	s.exit = driver.Exit{Code: report.Code & 0xff, Expired: report.Expired}
	if lost {
		s.exit = driver.Exit{Code: driver.KilledCode, Expired: time.Now().UnixNano() >= s.deadline.Load()}
	}
	switch {
	case s.exit.Expired, s.killed.Load():
	case details.Down != nil: // an engine that stops may first ask the server to exit, so the code says nothing
		s.exit.Cause = details.Down
	case s.exit.Code != 0:
		s.exit.Cause = s.cause(cmp.Or(details.Hit, report.Hit, driver.LimitIn(last.String())), lost)
	}
	close(s.done)
}

// awaitEnd passes on the guest's refusals, and returns its last report.
func (s *sandbox) awaitEnd(refused func(wire.Refusal)) (last wire.Report, lost bool) {
	defer close(s.settled)
	for {
		var report wire.Report
		err := wire.Receive(s.control, wire.FromGuest, &report)
		switch {
		case err != nil, report.Refusal == nil && report.Settled == nil:
			return report, err != nil
		case report.Settled != nil:
			select {
			case <-s.settled: // it came too late
			default:
			}
			s.settled <- *report.Settled
		case refused != nil:
			refused(*report.Refusal)
		}
	}
}

func (s *sandbox) cause(hit wire.Limit, lost bool) error {
	if err := s.limitError(hit); err != nil || !lost {
		return err
	}
	return errors.New("the sandbox was ended from outside")
}

type closedAtEnd struct{ io.ReadCloser }

func (c closedAtEnd) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if err != nil {
		_, err = c.Close(), io.EOF
	}
	return n, err
}

// drained reads a stream to the end of what has arrived, however the session ends.
type drained struct{ stream io.Reader }

func (d drained) Read(p []byte) (int, error) {
	n, err := d.stream.Read(p)
	if n > 0 || err == nil {
		return n, nil
	}
	return 0, io.EOF
}
