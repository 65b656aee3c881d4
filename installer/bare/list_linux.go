//go:build !gopsutil

package bare

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Linux does without gopsutil, which reads /proc/stat twice as a program starts. The bridge and the guest are this
// program too.

func list() (table, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	t := table{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p := read(pid); p != nil {
				t[pid] = p
			}
		}
	}
	if t[os.Getpid()] == nil {
		return nil, errors.New("/proc does not show this process")
	}
	return t, nil
}

// boot is read once, so that a process's start stays the same when the clock is set.
var boot = sync.OnceValue(func() time.Time {
	var up unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	return time.Now().Round(0).Add(-time.Duration(up.Nano()))
})

// read returns nil for a process that has ended.
func read(pid int) *process {
	path := func(name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }
	file := func(name string) string {
		data, _ := os.ReadFile(path(name))
		return string(bytes.TrimRight(data, "\x00"))
	}
	// The fields of proc_pid_stat(5), counted from the one after the name, which may hold anything.
	const state, parent, start, tick = 0, 1, 19, 10 * time.Millisecond
	stat := file("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= start || fields[state] == "Z" {
		return nil
	}
	p := &process{pid: pid, argv: strings.Split(file("cmdline"), "\x00")}
	p.parent, _ = strconv.Atoi(fields[parent])
	ticks, _ := strconv.ParseInt(fields[start], 10, 64)
	p.started = boot().Add(time.Duration(ticks) * tick)
	p.details = sync.OnceValue(func() (d details) {
		for line := range strings.Lines(file("status")) {
			if ids, ok := strings.CutPrefix(line, "Uid:\t"); ok {
				d.own = strings.HasPrefix(ids, strconv.Itoa(os.Getuid())+"\t")
			} else if ids, ok := strings.CutPrefix(line, "NSpid:"); ok {
				d.nested = len(strings.Fields(ids)) > 1
			}
		}
		d.dir, _ = os.Readlink(path("cwd"))
		d.home = homeIn(strings.Split(file("environ"), "\x00"))
		for _, fd := range []string{"fd/0", "fd/1"} {
			device, _ := os.Readlink(path(fd))
			d.terminal = d.terminal || strings.HasPrefix(device, "/dev/pts/") || strings.HasPrefix(device, "/dev/tty")
		}
		return d
	})
	return p
}
