package running

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Lease is the right to run one sandbox, which the user can take away.
type Lease struct {
	ID string

	registration *Registration
	marker       string

	mu      sync.Mutex
	revoked error
}

// Begin announces a start, unless the kill switch is on.
func (e *Registration) Begin(backendName string) (*Lease, error) {
	if err := CheckKillSwitch(e.dir); err != nil {
		return nil, err
	}
	l := &Lease{registration: e}
	err := e.update(func(r *record) {
		e.starts++
		l.ID = fmt.Sprintf("%s-%d", r.key, e.starts)
		r.ID, r.State, r.StartedAt = l.ID, Starting, stamp(time.Now())
		r.Backend, r.Tier = backendName, backend.Label(backendName)
	})
	l.marker = path(e.dir, l.ID, killExt)
	if err == nil {
		err = l.Check()
	}
	if err != nil {
		l.End()
		return nil, err
	}
	return l, nil
}

func stamp(t time.Time) *time.Time { return new(t.UTC().Truncate(time.Millisecond)) }

// Created records how to end the sandbox. Nothing may run in it unless this returns nil.
func (l *Lease) Created(h driver.Handle) error {
	if err := l.registration.update(func(r *record) { r.Handle, r.Tier = &h, cmp.Or(h.Tier, backend.Label(r.Backend)) }); err != nil {
		return err
	}
	return l.Check()
}

// Running records that the sandbox runs until deadline.
func (l *Lease) Running(deadline time.Time) error {
	return l.registration.update(func(r *record) {
		// An extension may cross the sandbox's end.
		if r.ID == l.ID && r.State != Asleep {
			r.State, r.ExpiresAt = Running, stamp(deadline)
		}
	})
}

// Revoked returns ErrKilled or ErrPaused if the user has ended the sandbox. It costs one system call.
func (l *Lease) Revoked() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revoked == nil && exists(l.marker) {
		l.revoked = cmp.Or(CheckKillSwitch(l.registration.dir), hint.Harmless(ErrKilled, "try again, in a fresh sandbox"))
	}
	return l.revoked
}

// Check is Revoked that looks at the kill switch too, in case the killer has not got as far as this sandbox.
func (l *Lease) Check() error {
	if err := CheckKillSwitch(l.registration.dir); err != nil {
		l.mu.Lock()
		l.revoked = err
		l.mu.Unlock()
	}
	return l.Revoked()
}

// Disown leaves a copy of the record for Reap. Call it before End if the sandbox's removal is in doubt.
func (l *Lease) Disown() {
	l.registration.mu.Lock()
	orphan := l.registration.record
	l.registration.mu.Unlock()
	orphan.key = newKey()
	_ = orphan.write(l.registration.dir) // without it, kill --all still sweeps
}

// End records that the bridge is asleep.
func (l *Lease) End() {
	_ = l.Check() // the answer must outlast the marker, which a full disk may not have let be made
	// A record that could not be written is put right by the next one, and names a handle that is harmless to kill.
	var ended record
	err := l.registration.update(func(r *record) {
		r.Sandbox, r.Handle = r.asleep(), nil
		ended = *r
	})
	if err != nil && ended.key != "" {
		ended.overwrite(l.registration.dir)
	}
	for _, ext := range []string{killExt, goneExt, extendExt} {
		_ = os.Remove(path(l.registration.dir, l.ID, ext))
	}
}

// Registration is a bridge's place in the register. It has one sandbox at a time.
type Registration struct {
	dir  state.Dir
	lock *flock.Flock

	mu     sync.Mutex
	record record
	starts int
	closed bool
}

func newKey() string {
	var key [5]byte
	rand.Read(key[:])
	return hex.EncodeToString(key[:])
}

// Register enters this process as asleep.
func Register(dir state.Dir, name, client, backendName string) (*Registration, error) {
	if _, err := dir.Mkdir(folder); err != nil {
		return nil, err
	}
	key := newKey()
	e := &Registration{
		dir:    dir,
		lock:   flock.New(path(dir, key, lockExt)),
		record: record{key: key, Sandbox: Sandbox{ID: key + "-0", Name: name, Client: client, Backend: backendName, Tier: backend.Label(backendName), State: Asleep}},
	}
	if err := e.lock.Lock(); err != nil {
		return nil, e.unwritable(err)
	}
	if err := e.update(func(*record) {}); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Registration) unwritable(err error) error {
	return hint.Harmless(fmt.Errorf("registering the sandbox: %w", err), "check that %s is writable and its disk is not full", e.dir.Root)
}

func (e *Registration) update(change func(*record)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return os.ErrClosed
	}
	change(&e.record)
	if err := e.record.write(e.dir); err != nil {
		return e.unwritable(err)
	}
	return nil
}

// Close leaves the register. The record of a sandbox that has not ended stays, for Reap to find.
func (e *Registration) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	_ = e.lock.Close()
	if e.record.State == Asleep {
		removeFiles(e.dir, e.record.key)
	}
}
