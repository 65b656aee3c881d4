package pathcheck

import (
	"errors"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/files/glob"
)

// On a share of a Windows drive, .env also answers to a short name such as ENV~1, which no rule can foresee. A folder does
// not list those. So a name of that form is used only if its folder lists it, or to make a new file.

// checkShort refuses a path whose last name is another file's short name. vacant says that it has the form of one and
// stands for nothing now, though it may come to at any moment.
func checkShort(name string) (vacant bool, err error) {
	base := path.Base(name)
	if !glob.MayBeShort(base) {
		return false, nil
	}
	fd, err := openExact(path.Dir(name), unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false, err
	}
	dir := os.NewFile(uintptr(fd), "")
	defer dir.Close()
	if listed, _ := dir.Readdirnames(0); slices.Contains(listed, base) {
		return false, nil
	}
	if errors.Is(unix.Fstatat(fd, base, &unix.Stat_t{}, unix.AT_SYMLINK_NOFOLLOW), unix.ENOENT) {
		return true, nil
	}
	return false, unix.EACCES
}

// spelledOut reports whether the path of an open file has no short name in it.
func spelledOut(name string) bool {
	for ; path.IsAbs(name) && name != "/"; name = path.Dir(name) {
		if vacant, err := checkShort(name); vacant || err != nil {
			return false
		}
	}
	return true
}
