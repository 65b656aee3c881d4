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
	if !glob.MayBeShort(base) || lacksShortNames(path.Dir(name)) {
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

// lacksShortNames reports whether a folder is on one of Linux's own file systems, which are spared a listing at each call.
func lacksShortNames(dir string) bool {
	fd, err := openExact(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	const zfs = 0x2fc12fc1
	own := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}
	var fs unix.Statfs_t
	return unix.Fstatfs(fd, &fs) == nil && slices.Contains(own, uint32(fs.Type))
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
