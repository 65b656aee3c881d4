//go:build !windows

package bare

import (
	"os"
	"syscall"
)

func freeze(p *os.Process) { _ = p.Signal(syscall.SIGSTOP) }
