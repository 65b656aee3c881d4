//go:build unix

package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// userWrites reports whether the user owns path and may write it, with no help from being root.
func userWrites(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && int(st.Uid) == os.Getuid() && st.Mode&unix.S_IWUSR != 0 && unix.Access(path, unix.W_OK) == nil
}
