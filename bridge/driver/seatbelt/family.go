package seatbelt

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// identity tells a process from a later one with its PID.
type identity struct {
	PID  int    `toml:"pid"`
	Born string `toml:"born"`
}

// process is a row of the system's table.
type process struct {
	identity
	parent, group, session int
	ended                  bool // it has yet to be waited for
}

// identify returns no Born if there is no such process.
func identify(pid int) identity {
	table, _ := processes()
	if i := slices.IndexFunc(table, func(p process) bool { return p.PID == pid }); i >= 0 {
		return table[i].identity
	}
	return identity{PID: pid}
}

// family is the processes that are known to be one sandbox's. With no PID namespace, the others are found from those: their
// children, and all who share a session with one. The watcher starts a session, and nobody can join one from outside.
//
// A child that starts a session of its own, and whose parent ends before the next look, is not found. It stays confined.
type family map[identity]bool

// find brings the family up to date, and returns its members that run, but for this process.
func (f family) find() (running []process, err error) {
	table, err := processes()
	if err != nil {
		return nil, fmt.Errorf("listing the processes: %w", err)
	}
	found, pids, sessions := family{}, map[int]bool{}, map[int]bool{}
	for more := true; more; {
		more = false
		for _, p := range table {
			if !found[p.identity] && (f[p.identity] || pids[p.parent] || sessions[p.session]) {
				found[p.identity], pids[p.PID], sessions[p.session], more = true, true, true, true
				if !p.ended && p.PID != os.Getpid() {
					running = append(running, p)
				}
			}
		}
	}
	clear(f)
	maps.Copy(f, found)
	return running, nil
}

// end kills the family, and returns nil once none of it runs.
func (f family) end(ctx context.Context) error {
	for {
		running, err := f.find()
		if len(running) == 0 {
			return err
		}
		for _, p := range running {
			kill(p.PID, p.group)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("process %d is still there: %w", running[0].PID, ctx.Err())
		case <-time.After(5 * time.Millisecond):
		}
	}
}
