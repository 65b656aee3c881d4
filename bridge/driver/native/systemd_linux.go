package native

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"
)

// systemd is a service manager that can be asked for a scope: a cgroup that it makes around a process, hands over, and
// removes once nothing runs in it. It is the only way for a process in a login's cgroup to leave that.
type systemd struct {
	socket string
	// How long it may take to answer at all, and then to make a scope. One that hangs costs only the first.
	answers, works time.Duration
}

// ownSystemd returns the user's manager, by the socket that systemctl uses. That needs no variable, and no session bus.
func ownSystemd() systemd {
	run := "/run"
	if uid := os.Geteuid(); uid != 0 {
		run += "/user/" + strconv.Itoa(uid)
	}
	return systemd{run + "/systemd/private", 2 * time.Second, 5 * time.Second}
}

var errNoSystemd = errors.New("no systemd runs for your user")

// startScope returns once the process is in a new scope of that name, with every controller that the manager has.
func (s systemd) startScope(name, description string, pid int) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: s.socket})
	if err != nil {
		return errNoSystemd
	}
	defer conn.Close()
	if !sharesPIDs(conn) {
		return errors.New("your systemd is outside this container") // and would take pid for another process
	}
	_ = conn.SetDeadline(time.Now().Add(s.answers))
	bus, err := dbus.NewConn(conn, dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return err
	}
	defer bus.Close()
	signals := make(chan *dbus.Signal, 16) // on this socket they come unasked
	bus.Signal(signals)
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))}); err != nil {
		return errors.New("your systemd does not answer")
	}
	_ = conn.SetDeadline(time.Now().Add(s.works))

	type property struct {
		Name  string
		Value dbus.Variant
	}
	type unit struct {
		Name       string
		Properties []property
	}
	const manager = "org.freedesktop.systemd1.Manager"
	err = bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").Call(manager+".StartTransientUnit", 0, name, "fail", []property{
		{"Description", dbus.MakeVariant(description)},
		{"PIDs", dbus.MakeVariant([]uint32{uint32(pid)})},
		{"Delegate", dbus.MakeVariant(true)}, // which also keeps systemd from ending the scope when memory runs out
		{"CollectMode", dbus.MakeVariant("inactive-or-failed")},
		{"TimeoutStopUSec", dbus.MakeVariant(uint64(5e6))}, // the guest ignores SIGTERM, and must not hold up a shutdown
	}, []unit{}).Err
	if _, refused := errors.AsType[dbus.Error](err); refused {
		return fmt.Errorf("your systemd refuses a scope: %w", err)
	}
	for signal := range signals { // until the deadline closes the connection
		var id uint32
		var job dbus.ObjectPath
		var of, result string
		if signal.Name != manager+".JobRemoved" || dbus.Store(signal.Body, &id, &job, &of, &result) != nil || of != name {
			continue
		}
		if result != "done" {
			return fmt.Errorf("your systemd could not start a scope: %s", result)
		}
		return nil
	}
	return errors.New("your systemd does not answer")
}

// sharesPIDs reports whether the other end is in sight of this PID namespace.
func sharesPIDs(conn *net.UnixConn) (shares bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		shares = err == nil && peer.Pid != 0
	}) == nil && shares
}
