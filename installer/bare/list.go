package bare

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/common"
	psutil "github.com/shirou/gopsutil/v4/process"
)

// thisMachine is the context of each call to gopsutil.
var thisMachine = sync.OnceValue(func() context.Context {
	// Linux counts a process's start from the boot. If that were read anew, setting the clock would make each process another.
	psutil.EnableBootTimeCache(true)
	// HOST_PROC could name the processes of another namespace, whose pids mean others here.
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{common.HostProcEnvKey: "/proc"})
})

func list() (table, error) {
	pids, err := psutil.PidsWithContext(thisMachine())
	if err != nil {
		return nil, err
	}
	t := table{}
	for _, pid := range pids {
		if p := read(int(pid)); p != nil {
			t[p.pid] = p
		}
	}
	if t[os.Getpid()] == nil {
		return nil, errors.New("not even this one can be read")
	}
	return t, nil
}

// read returns nil for a process that has ended, or that the user may not look at.
func read(pid int) *process {
	ctx, found := thisMachine(), &psutil.Process{Pid: int32(pid)}
	started, err := found.CreateTimeWithContext(ctx)
	argv, _ := found.CmdlineSliceWithContext(ctx)
	if err != nil || len(argv) == 0 && !runsWithoutWords(found) {
		return nil
	}
	if len(argv) > 1 && slices.Max(argv[1:]) == "" {
		argv = argv[:1] // a title, and what is left of the words that it replaced
	}
	return &process{
		pid: pid, started: time.UnixMilli(started), argv: argv,
		parent: sync.OnceValue(func() int {
			parent, _ := found.PpidWithContext(ctx)
			return int(parent)
		}),
		details: sync.OnceValue(func() details { return detailsOf(found) }),
	}
}

// runsWithoutWords tells a process that is in the middle of exec from a zombie. Only Linux shows the first.
func runsWithoutWords(p *psutil.Process) bool {
	if runtime.GOOS != "linux" {
		return false
	}
	status, err := p.StatusWithContext(thisMachine())
	return err == nil && !slices.Contains(status, psutil.Zombie)
}
