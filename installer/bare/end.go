package bare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// endLimit is how long killed processes have to disappear.
	endLimit = 3 * time.Second
	// mostRounds ends the search for children, where nothing keeps them from starting more.
	mostRounds = 10
)

// End ends the processes with their descendants and their containers, and returns those that it ended. The error names
// each that may still be there.
func End(ctx context.Context, processes []Process) (ended []Process, err error) {
	if len(processes) == 0 {
		return nil, nil
	}
	t, err := list()
	if err != nil {
		return nil, err
	}
	// Containers come first: once its client is gone, nothing says whose a container was.
	doubts := t.endContainers(ctx, processes)
	var trees [][]*process
	for _, p := range processes {
		tree, failed := kill(p)
		trees, doubts[p.PID] = append(trees, tree), errors.Join(doubts[p.PID], failed)
	}
	deadline := time.Now().Add(endLimit)
	for i, p := range processes {
		for slices.ContainsFunc(trees[i], alive) && time.Now().Before(deadline) {
			time.Sleep(10 * time.Millisecond)
		}
		if j := slices.IndexFunc(trees[i], alive); j >= 0 && doubts[p.PID] == nil {
			doubts[p.PID] = fmt.Errorf("process %d has not ended", trees[i][j].pid)
		}
		if doubt := doubts[p.PID]; doubt != nil {
			err = errors.Join(err, fmt.Errorf("%s may still be running: %w", p, doubt))
		} else {
			ended = append(ended, p)
		}
	}
	return ended, err
}

func alive(p *process) bool {
	now := read(p.pid)
	return now != nil && now.started.Equal(p.started)
}

// kill kills a process and its descendants, and returns them. Each is stopped first, so that none starts another, or
// loses its parent, before all are known.
func kill(root Process) (tree []*process, err error) {
	var handles []*os.Process
	known := map[int]bool{os.Getpid(): true} // this command may itself descend from a server
	next := []*process{{pid: root.PID, started: root.started}}
	for round := 0; len(next) > 0 && round < mostRounds; round++ {
		for _, p := range next {
			known[p.pid] = true
			// On Linux and Windows the handle stays with the process that had the pid when it was opened, so the check
			// that follows leaves no moment in which a signal could reach another.
			handle, failed := os.FindProcess(p.pid)
			if !alive(p) {
				continue
			}
			if tree = append(tree, p); failed == nil {
				handles = append(handles, handle)
				freeze(handle)
			}
		}
		t, failed := list()
		next, err = nil, errors.Join(err, failed)
		inTree := func(p *process) bool {
			return slices.ContainsFunc(tree, func(member *process) bool { return member.pid == p.pid && member.started.Equal(p.started) })
		}
		for _, p := range t {
			if !known[p.pid] && !p.started.Before(root.started) && slices.ContainsFunc(t.ancestors(p), inTree) {
				next = append(next, p)
			}
		}
	}
	if len(next) > 0 {
		err = errors.Join(err, errors.New("it keeps starting processes"))
	}
	for _, handle := range handles {
		_ = handle.Kill() // End sees whether it worked
		_ = handle.Release()
	}
	return tree, err
}
