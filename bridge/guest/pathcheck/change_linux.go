package pathcheck

import (
	"cmp"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// entry is a name in a folder that the guest has taken hold of. The name itself is never followed.
type entry struct {
	dir        int
	name, path string
	vacant     bool // as for a place
}

func (c *call) entry(dir, address uint64) (entry, error) {
	p, err := c.locate(dir, address, named)
	if err != nil {
		return entry{}, err
	}
	fd, err := openExact(path.Dir(p.path), unix.O_PATH|unix.O_DIRECTORY, 0)
	return entry{fd, path.Base(p.path) + p.end, p.path, p.vacant}, err
}

func (e entry) close() { _ = unix.Close(e.dir) }

// kind returns the S_IFMT bits of its mode, or 0 if there is no such name.
func (e entry) kind() uint32 {
	var st unix.Stat_t
	_ = unix.Fstatat(e.dir, path.Base(e.path), &st, unix.AT_SYMLINK_NOFOLLOW)
	return st.Mode & unix.S_IFMT
}

// create has do make a new name.
func (c *call) create(dir, address uint64, do func(entry) error) error {
	e, err := c.entry(dir, address)
	if err != nil {
		return err
	}
	defer e.close()
	if c.rules.at(e.path).Protected() && e.kind() != 0 {
		return unix.EEXIST // which mkdir -p takes for success
	}
	if err := cmp.Or(c.mayChange(e.path), c.takeUmask()); err != nil {
		return err
	}
	return do(e)
}

func (c *call) mkdir(dir, address, mode uint64) error {
	return c.create(dir, address, func(e entry) error { return unix.Mkdirat(e.dir, e.name, uint32(mode)) })
}

func (c *call) mknod(dir, address, mode, device uint64) error {
	return c.create(dir, address, func(e entry) error { return unix.Mknodat(e.dir, e.name, uint32(mode), int(device)) })
}

func (c *call) symlink(target, dir, address uint64) error {
	text, err := c.text(target)
	if err != nil {
		return err
	}
	return c.create(dir, address, func(e entry) error {
		if err := c.mayLead(e.path); err != nil {
			return err
		}
		return unix.Symlinkat(text, e.dir, e.name)
	})
}

// link needs the right to change the old file, since the new name would give that.
func (c *call) link(oldDir, oldAddress, dir, address, flags uint64) error {
	if flags&unix.AT_SYMLINK_FOLLOW == 0 { // the other calls follow a link unless they are told not to
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	return c.change(oldDir, oldAddress, flags, func(old file) error {
		if old.movedAway() {
			return unix.EXDEV
		}
		return c.create(dir, address, func(e entry) error {
			if old.kind() == unix.S_IFLNK {
				if err := c.mayLead(e.path); err != nil {
					return err
				}
			}
			return unix.Linkat(unix.AT_FDCWD, old.link(), e.dir, e.name, unix.AT_SYMLINK_FOLLOW)
		})
	})
}

// movedAway reports whether an open file has lost its name and still has another, as after a rename to another mount.
// The kernel would let it have a new name in the mount that it has left.
func (f file) movedAway() bool {
	var held, named unix.Stat_t
	return unix.Fstat(f.fd, &held) != nil || held.Nlink > 0 && (unix.Lstat(f.path, &named) != nil || named.Dev != held.Dev || named.Ino != held.Ino)
}

func (c *call) unlink(dir, address, flags uint64) error {
	e, err := c.entry(dir, address)
	if err != nil {
		return err
	}
	defer e.close()
	if e.vacant || e.kind() == 0 && c.rules.at(e.path).Protected() {
		return unix.ENOENT
	}
	if err := c.mayChange(e.path); err != nil {
		return err
	}
	return unix.Unlinkat(e.dir, e.name, int(int32(flags)))
}

func (c *call) rename(oldDir, oldAddress, dir, address, flags uint64) error {
	from, err := c.entry(oldDir, oldAddress)
	if err != nil {
		return err
	}
	defer from.close()
	to, err := c.entry(dir, address)
	if err != nil {
		return err
	}
	defer to.close()
	if from.vacant || to.vacant && flags&unix.RENAME_EXCHANGE != 0 {
		return unix.ENOENT
	} else if to.vacant {
		flags |= unix.RENAME_NOREPLACE
	}
	if flags == 0 && from.path != to.path && slices.Contains(c.Beside.Files, to.path) && !slices.Contains(c.Beside.Files, from.path) {
		return c.replace(from, to)
	}
	if from.mount() != to.mount() {
		return c.renameAcross(from, to, flags)
	}
	if err = c.mayRename(from, to); err == nil && flags&unix.RENAME_EXCHANGE != 0 {
		err = c.mayRename(to, from)
	}
	if err != nil {
		return err
	}
	return unix.Renameat2(from.dir, from.name, to.dir, to.name, uint(flags))
}

// mount returns the number of the mount that its folder is on.
func (e entry) mount() uint64 {
	var st unix.Statx_t
	_ = unix.Statx(e.dir, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st)
	return st.Mnt_id
}

func (c *call) mayRename(from, to entry) error {
	if err := cmp.Or(c.mayChange(from.path), c.mayChange(to.path)); err != nil {
		return err
	}
	switch from.kind() {
	case unix.S_IFLNK:
		return c.mayLead(to.path)
	case unix.S_IFDIR:
		return c.mayMove(from.path, to.path)
	}
	return nil
}

// change has do change the file at a path. flags are AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (c *call) change(dir, address, flags uint64, do func(file) error) error {
	if flags&unix.AT_EMPTY_PATH != 0 {
		if text, err := c.text(address); err == nil && text == "" {
			return c.changeOpen(dir, do)
		}
	}
	follow := flags&unix.AT_SYMLINK_NOFOLLOW == 0
	p, err := c.locate(dir, address, keptIf(!follow))
	if err != nil {
		return err
	}
	return c.changeAt(p, follow, do)
}

// changeOpen has do change a file that the caller has open.
func (c *call) changeOpen(fd uint64, do func(file) error) error {
	return c.changeAt(c.held(fd), true, do)
}

func (c *call) changeAt(p place, follow bool, do func(file) error) error {
	f, err := hold(p, follow)
	if err != nil {
		return err
	}
	defer f.close()
	if err := c.mayChange(f.path); err != nil {
		return err
	}
	return do(f)
}

func truncate(size uint64) func(file) error {
	return func(f file) error { return unix.Truncate(f.link(), int64(size)) }
}

func chmod(mode uint64) func(file) error {
	return func(f file) error { return unix.Chmod(f.link(), uint32(mode)) }
}

func chown(uid, gid uint64) func(file) error {
	return func(f file) error {
		return unix.Fchownat(f.fd, "", int(int32(uid)), int(int32(gid)), unix.AT_EMPTY_PATH)
	}
}

func (c *call) removexattr(address uint64) func(file) error {
	return func(f file) error {
		name, err := c.text(address)
		if err != nil {
			return err
		}
		return unix.Removexattr(f.link(), name)
	}
}

// setxattr takes the name, value, size and flags, which are the same arguments in all three calls.
func (c *call) setxattr(a args) func(file) error {
	const longestValue = 64 << 10
	return func(f file) error {
		name, err := c.text(a[1])
		if err != nil {
			return err
		}
		if a[3] > longestValue {
			return unix.E2BIG
		}
		value := make([]byte, a[3])
		if n, _ := c.read(a[2], value); len(value) > 0 && n != len(value) {
			return unix.EFAULT
		}
		return unix.Setxattr(f.link(), name, value, int(int32(a[4])))
	}
}
