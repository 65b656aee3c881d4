package installer

import (
	"errors"
	"io/fs"
	"os"
)

// mayWrite leaves it to the write itself: the read-only attribute shows in a file's mode, and means nothing on a folder.
func mayWrite(string) bool { return true }

// copyAttributes has nothing to do: the new file inherits its folder's access list, as the old one did.
func copyAttributes(*os.File, string, fs.FileInfo) error { return nil }

// makeWay moves a program aside, since one that is running can be renamed but not replaced.
func makeWay(program string) error {
	_ = os.Remove(program + ".old")
	if err := os.Rename(program, program+".old"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
