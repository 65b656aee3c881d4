package guest

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"mcp-sandbox/bridge/guest/pathcheck"
	"mcp-sandbox/bridge/guest/wire"
)

// handOverCalls is the server's side: it has its calls on paths go to the guest, and waits until the guest takes them.
func handOverCalls(p wire.Process, orders io.Reader, report io.Writer) error {
	listener, err := install(pathcheck.Filter(wire.Hides(p.Shares), p.Watch != nil), pathcheck.FilterFlags)
	switch {
	case errors.Is(err, unix.EINVAL):
		err = errors.New("this needs Linux 5.19")
	case errors.Is(err, unix.EBUSY):
		err = errors.New("another program already checks this system's calls")
	}
	if err != nil {
		return errors.Join(err, wire.Send(report, step{Report: unchecked(err)}))
	}
	if err := wire.Send(report, step{Listener: listener}); err != nil {
		return err
	}
	return wire.Receive(orders, wire.FromBridge, &struct{}{})
}

func unchecked(why error) wire.Report {
	return wire.Report{Error: why.Error(), Unchecked: true, Code: 125}
}

// takeCalls is the guest's side. Refusals that the bridge is too slow to take are dropped.
func (s *server) takeCalls(listener int, p wire.Process) error {
	checker, err := pathcheck.New(s.pid, listener, p.Shares, func(r wire.Refusal) {
		r.Path = r.Path[:min(len(r.Path), wire.LongestRefused)]
		select {
		case s.refusals <- r:
		default:
		}
	})
	if err != nil {
		return err
	}
	checker.Beside, checker.Bridge, checker.Watch = p.Beside, s.renames, p.Watch
	go checker.Serve()
	return wire.Send(s.order, struct{}{})
}

// useFilesAs gives the guest the server's rights to files and no others, since it opens them in the server's place.
func useFilesAs(user *wire.User) error {
	if err := syscall.Setgroups(user.Groups); err != nil {
		return fmt.Errorf("taking the server's groups: %w", err)
	}
	// These return the old id, whether they worked or not.
	for call, id := range map[uintptr]int{unix.SYS_SETFSGID: user.GID, unix.SYS_SETFSUID: user.UID} {
		_, _, _ = psx.Syscall3(call, uintptr(id), 0, 0)
		if now, _, _ := unix.Syscall(call, uintptr(id), 0, 0); int(now) != id {
			return errors.New("the guest cannot take the server's rights to files")
		}
	}
	return nil
}
