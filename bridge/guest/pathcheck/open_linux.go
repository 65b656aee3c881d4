package pathcheck

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// knownFlags are those that open heeds. It ignores others, which openat2 would refuse.
const knownFlags = writing | unix.O_EXCL | unix.O_NOCTTY | unix.O_APPEND | unix.O_NONBLOCK | unix.O_SYNC | unix.O_ASYNC |
	unix.O_DIRECT | unix.O_NOFOLLOW | unix.O_NOATIME | unix.O_CLOEXEC | unix.O_TMPFILE

// opening is what a call to open asks for.
type opening struct {
	flags int
	mode  uint64
}

func (o opening) creates() bool {
	return o.flags&unix.O_CREAT != 0 || o.flags&unix.O_TMPFILE == unix.O_TMPFILE
}

func (c *call) open(dir, address, flags, mode uint64) error {
	o := opening{flags: int(flags)&knownFlags | unix.O_NOCTTY}
	const exclusive = unix.O_CREAT | unix.O_EXCL
	follow := o.flags&unix.O_NOFOLLOW == 0 && o.flags&exclusive != exclusive
	p, err := c.locate(dir, address, keptIf(!follow))
	if err == nil && p.path == "/dev/tty" {
		p.path, err = c.terminal()
	}
	if err == nil && o.creates() {
		o.mode, err = mode&0o7777, c.takeUmask()
	}
	if err != nil {
		return err
	}
	if p.vacant && o.flags&unix.O_CREAT == 0 {
		return unix.ENOENT
	} else if p.vacant {
		o.flags |= unix.O_EXCL
	}
	mayWait := o.flags&(unix.O_NONBLOCK|unix.O_DIRECTORY) == 0 && o.flags&exclusive != exclusive
	if p.held || mayWait && kindAt(p.path) == unix.S_IFIFO {
		return c.reopen(p, follow, o)
	}
	if stop, err := c.judge(p.path, o); stop {
		return err
	}
	fd, err := openExact(p.path+p.end, o.flags, o.mode)
	if err != nil {
		return err
	}
	return c.give(fd, p.path, o)
}

// kindAt returns the S_IFMT bits of a file's mode, or 0 if there is none. That is a hint, as it follows links.
func kindAt(path string) uint32 {
	var st unix.Stat_t
	_ = unix.Stat(path, &st)
	return st.Mode & unix.S_IFMT
}

// judge applies the rules to an open. If it says to stop, the call is answered or has its error.
func (c *call) judge(name string, o opening) (stop bool, err error) {
	switch {
	case o.flags&writing == 0 && !c.rules.hidden.Covers(name):
		return false, nil
	case o.flags&writing != 0 && !c.followLinks && c.rules.inReadOnlyShare(name):
		return true, unix.ELOOP // a link may lead out of it
	case !o.creates() && c.rules.at(name).Protected() && kindAt(name) == 0:
		return true, unix.ENOENT
	case o.flags&writing != 0:
		err := c.mayChange(name)
		return err != nil, err
	}
	if text, ok := c.rules.texts[name]; ok {
		return true, c.answerText(text, o)
	}
	_ = c.refuse(name, wire.Hidden)
	if c.rules.hidden.Covers(path.Dir(name)) {
		return true, unix.ENOENT
	}
	empty := wire.EmptyFile
	if kindAt(name) == unix.S_IFDIR {
		empty = wire.EmptyFolder
	}
	fd, err := openExact(empty, o.flags, 0)
	if err == nil {
		c.answerFile(fd, o.flags)
	}
	return true, err
}

// answerText answers with a file in memory that is the caller's alone.
func (c *call) answerText(text string, o opening) error {
	fd, err := unix.MemfdCreate("copy", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	if _, err := unix.Pwrite(fd, []byte(text), 0); err != nil {
		_ = unix.Close(fd)
		return err
	}
	c.answerFile(fd, o.flags)
	return nil
}

// reopen is for a file that the caller has open already, and for a named pipe, whose open waits for the other end.
func (c *call) reopen(p place, follow bool, o opening) error {
	f, err := hold(p, follow)
	if err != nil {
		return err
	}
	if stop, err := c.judge(f.path, o); stop {
		f.close()
		return err
	}
	// A pipe that has no path never waits.
	if f.kind() == unix.S_IFIFO && o.flags&unix.O_NONBLOCK == 0 && path.IsAbs(f.path) {
		c.openPipe(f, o)
		return nil
	}
	defer f.close()
	fd, err := f.reopen(o.flags, o.mode)
	if err != nil {
		return err
	}
	return c.give(fd, f.path, o)
}

func (f file) reopen(flags int, mode uint64) (int, error) {
	return unix.Open(f.link(), flags&^(unix.O_CREAT|unix.O_NOFOLLOW)|unix.O_CLOEXEC, uint32(mode))
}

// give answers with an open file, unless it is one in /proc that only the guest may open.
func (c *call) give(fd int, name string, o opening) error {
	var st unix.Stat_t
	var fs unix.Statfs_t
	// The kernel's settings go by the effective uid, which is root's for the guest in a container.
	rootOnly := func() bool { return strings.HasPrefix(name, "/proc/sys/") && st.Mode&unix.S_IROTH == 0 }
	// A process's files all have size 0. Others are spared the question, which may go to a file server.
	if (unix.Fstat(fd, &st) != nil || st.Size == 0) && unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC && (!servers(name) || rootOnly()) {
		_ = unix.Close(fd)
		return unix.EACCES
	}
	c.answerFile(fd, o.flags)
	return nil
}

// terminal returns what /dev/tty is for the caller.
func (c *call) terminal() (string, error) {
	const ttyField, firstMajor = 4, 136 // after the command's name; of pseudo-terminals
	stat, _ := os.ReadFile(c.proc("stat"))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > ttyField {
		if device, _ := strconv.ParseUint(fields[ttyField], 10, 32); unix.Major(device) == firstMajor {
			return fmt.Sprint("/dev/pts/", unix.Minor(device)), nil
		}
	}
	return "", unix.ENXIO
}
