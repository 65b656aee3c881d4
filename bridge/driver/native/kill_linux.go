package native

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/bridge/driver"
)

// Kill ends the sandbox that h names, and returns nil once all its processes are gone.
func (nativeDriver) Kill(ctx context.Context, h driver.Handle) error {
	process, err := os.FindProcess(h.PID) // holds a pidfd, so the check below stays true
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	for {
		if born, alive := processState(h.PID); born != h.Born || !alive {
			cgroup{dirs: strings.FieldsFunc(h.Cgroup, func(r rune) bool { return r == '\n' })}.remove()
			return nil
		}
		_ = process.Kill()
		select {
		case <-ctx.Done():
			return fmt.Errorf("process %d is still there: %w", h.PID, ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// processState returns when a process started, and whether any of its threads still runs.
func processState(pid int) (born string, alive bool) {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 {
		return "", false
	}
	state, threads, start := fields[0], fields[17], fields[19]
	firstThreadEnded := state == "Z" || state == "X"
	return strings.TrimSpace(string(boot)) + "/" + start, !firstThreadEnded || threads != "1"
}

// Sweep removes the empty cgroups that killed bridges left. Their processes ended with their guests, and systemd
// removes its scopes by itself.
func (d nativeDriver) Sweep(_ context.Context, keep func(id string) bool) error {
	prefix := "mcp-sandbox." + d.machine.Dir.ID() + "."
	for _, parent := range cgroupParents() {
		children, _ := os.ReadDir(parent)
		for _, child := range children {
			rest, ours := strings.CutPrefix(child.Name(), prefix)
			if ours && !keep(strings.TrimSuffix(rest, filepath.Ext(rest))) {
				_ = os.Remove(filepath.Join(parent, child.Name()))
			}
		}
	}
	return nil
}
