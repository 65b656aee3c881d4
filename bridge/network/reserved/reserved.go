// Package reserved records the loopback ports that no sandbox may connect to, whatever its grants. A port is reserved
// while a process holds the lock of its record, so one that is killed leaves nothing in force.
package reserved

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"strconv"

	"github.com/gofrs/flock"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const (
	folder = "reserved"
	// The ports from here up are assigned to no service.
	firstPort = 49152
	tries     = 50
)

func path(dir state.Dir, port uint16) string { return dir.Path(folder, strconv.Itoa(int(port))) }

// Has reports whether port is reserved. A record that cannot be read counts.
func Has(dir state.Dir, port uint16) bool {
	if _, err := os.Lstat(path(dir, port)); err != nil {
		return false
	}
	probe := flock.New(path(dir, port), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// Listener listens on a reserved port of 127.0.0.1.
type Listener struct {
	net.Listener
	Port uint16

	record *flock.Flock
}

// Listen reserves a free port, and only then listens on it. So whoever is connected to it finds that Has is true.
func Listen(dir state.Dir) (l *Listener, err error) {
	if _, err := dir.Mkdir(folder); err != nil {
		return nil, err
	}
	for range tries {
		if l, err = listen(dir, uint16(firstPort+rand.N(1<<16-firstPort))); err == nil {
			return l, nil
		}
	}
	return nil, hint.With(fmt.Errorf("reserving a port of 127.0.0.1: %w", err), "check that %s can be written to", dir.Path(folder))
}

func listen(dir state.Dir, port uint16) (*Listener, error) {
	l := &Listener{Port: port, record: flock.New(path(dir, port), flock.SetPermissions(0o600))}
	mine, err := l.record.TryLock()
	if !mine {
		return nil, errors.Join(fmt.Errorf("port %d is reserved already", port), err)
	}
	// The record counts by being there, so its version may be lost to a full disk or to the lock of Windows.
	_ = os.WriteFile(l.record.Path(), []byte("format = 1\n"), 0o600)
	if l.Listener, err = net.Listen("tcp4", fmt.Sprint("127.0.0.1:", port)); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Release lifts the reservation. Call it when the listener and its connections are closed.
func (l *Listener) Release() {
	_ = l.record.Close()
	_ = os.Remove(l.record.Path())
}
