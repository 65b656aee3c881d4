//go:build !windows

package bare

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	psutil "github.com/shirou/gopsutil/v4/process"

	"mcp-sandbox/internal/lazy"
)

// severalPids matches the status of a process that has a pid in more than one namespace.
var severalPids = lazy.Regexp(`(?m)^NSpid:\t\d+\t`)

func detailsOf(p *psutil.Process) (d details) {
	d.dir, _ = p.CwdWithContext(thisMachine())
	uids, _ := p.UidsWithContext(thisMachine())
	d.own = len(uids) > 0 && int(uids[0]) == os.Getuid()
	environ, _ := p.EnvironWithContext(thisMachine())
	for _, variable := range environ {
		if home, ok := strings.CutPrefix(variable, "HOME="); ok {
			d.home = home
			break
		}
	}
	// gopsutil does not tell the rest, and macOS has no /proc to ask.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	d.nested = severalPids().Match(status)
	for fd := range 2 {
		device, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", p.Pid, fd))
		d.terminal = d.terminal || strings.HasPrefix(device, "/dev/pts/") || strings.HasPrefix(device, "/dev/tty")
	}
	return d
}

func freeze(p *os.Process) { _ = p.Signal(syscall.SIGSTOP) }
