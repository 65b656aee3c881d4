//go:build !linux

package local

import (
	"io/fs"
	"os"
	"time"
)

func identify(path string) (fs.FileInfo, error) { return os.Lstat(path) }

// numbers has none to give: the guest runs on another kernel, which has no file of this system's packages.
func numbers(fs.FileInfo) (device, inode uint64, changed time.Time) { return 0, 0, time.Time{} }
