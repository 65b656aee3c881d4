//go:build !linux || gopsutil

package bare

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	psutil "github.com/shirou/gopsutil/v4/process"
)

// The build tag gopsutil lets the tests run this file on Linux.

func list() (table, error) {
	pids, err := psutil.Pids()
	t := table{}
	for _, pid := range pids {
		if p := read(int(pid)); p != nil {
			t[p.pid] = p
		}
	}
	return t, err
}

var self = sync.OnceValue(func() string { return owner(&psutil.Process{Pid: int32(os.Getpid())}) })

func owner(p *psutil.Process) string {
	name, _ := p.Username()
	return name
}

// read returns nil for a process that has ended, or that the user may not look at.
func read(pid int) *process {
	found := &psutil.Process{Pid: int32(pid)}
	started, err := found.CreateTime()
	argv, _ := found.CmdlineSlice()
	if err != nil || len(argv) == 0 { // as a zombie has none
		return nil
	}
	parent, _ := found.Ppid()
	p := &process{pid: pid, parent: int(parent), started: time.UnixMilli(started), argv: argv}
	if len(argv) > 1 && slices.Max(argv[1:]) == "" {
		p.argv = argv[:1] // a title, and what is left of the words that it replaced
	}
	p.details = sync.OnceValue(func() (d details) {
		d.dir, _ = found.Cwd()
		if runtime.GOOS == "windows" { // where HOME need not be the user's folder
			d.own = self() != "" && owner(found) == self()
			return d
		}
		uids, _ := found.Uids()
		environ, _ := found.Environ()
		d.own, d.home = len(uids) > 0 && int(uids[0]) == os.Getuid(), homeIn(environ)
		return d
	})
	return p
}
