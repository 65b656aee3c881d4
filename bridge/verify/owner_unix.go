//go:build unix

package verify

import (
	"os"
	"syscall"
)

func mine(info os.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }
