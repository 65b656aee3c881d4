package pathcheck

import (
	"cmp"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// place is where a call's path leads. It is used only in ways that follow no link, so the rules can go by its text.
type place struct {
	path string // absolute and clean
	end  string // "/" or "/.", if the caller's path ended so that it can only be a folder
	// held says that path is /proc/PID/fd/N, and stands for that open file, which may have no name.
	held bool
	// vacant says that the last name could become a short name, so it can only be made, and must replace nothing.
	vacant bool
}

// mostLinks is the kernel's own limit for one path.
const mostLinks = 40

// ending says what a call does with a link at the end of its path.
type ending int

const (
	followed ending = iota
	kept            // unless a slash comes after it
	named           // the call is about the name, and not about a file
)

func keptIf(asked bool) ending {
	if asked {
		return kept
	}
	return followed
}

// locate reads a call's folder and path.
func (c *call) locate(dir, address uint64, link ending) (place, error) {
	text, err := c.text(address)
	if err != nil {
		return place{}, err
	}
	if text == "" {
		return place{}, unix.ENOENT
	}
	end := endOf(text)
	if !path.IsAbs(text) {
		base, err := os.Readlink(c.held(dir).path)
		if err != nil {
			return place{}, unix.EBADF
		}
		if !path.IsAbs(base) {
			return place{}, unix.ENOTDIR
		}
		text = base + "/" + text
	}
	if !c.followLinks && !strings.Contains(text, "/..") && !strings.Contains(text, "~") {
		return place{path: path.Clean(text), end: end}, nil
	}
	return c.resolve(text, end, link == followed || end == "/." || end == "/" && link != named)
}

func endOf(text string) string {
	switch last := path.Base(text); {
	case last == "." || last == "..":
		return "/."
	case strings.HasSuffix(text, "/"):
		return "/"
	}
	return ""
}

// held returns the place of one of the caller's open files, or of its working directory.
func (c *call) held(fd uint64) place {
	if int32(fd) == unix.AT_FDCWD {
		return place{path: c.proc("cwd"), held: true}
	}
	return place{path: c.proc("fd/" + strconv.Itoa(int(int32(fd)))), held: true}
}

// resolve follows the links in an absolute path, as the kernel would for the caller. Its last name need not exist.
func (c *call) resolve(text, end string, follow bool) (place, error) {
	split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '/' }) }
	at, names := "/", split(text)
	for links := 0; len(names) > 0; {
		next := path.Join(at, names[0])
		names = names[1:]
		last := len(names) == 0
		switch vacant, err := checkShort(next); {
		case err != nil:
			return place{}, err
		case vacant && !last:
			return place{}, unix.ENOENT
		case vacant, last && !follow:
			return place{path: next, end: end, vacant: vacant}, nil
		}
		target, err := c.readLink(next)
		switch held, _ := path.Match("/proc/*/fd/*", next); {
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT) && last: // no link
			at = next
			continue
		case err != nil:
			return place{}, err
		case held && last:
			return place{path: next, end: end, held: true}, nil
		case links == mostLinks:
			return place{}, unix.ELOOP
		case path.IsAbs(target):
			at = "/"
		}
		// A link that is hidden is not a way to the file behind it.
		if c.rules.hidden.Covers(next) {
			return place{path: next, end: end}, nil
		}
		if last {
			end = cmp.Or(end, endOf(target))
		}
		links, names = links+1, slices.Concat(split(target), names)
	}
	return place{path: at, end: end}, nil
}

// readLink reads a link as the caller would.
func (c *call) readLink(link string) (string, error) {
	switch link {
	case "/proc/self":
		return c.status("Tgid")
	case "/proc/thread-self":
		return strconv.Itoa(c.pid), nil
	}
	return os.Readlink(link)
}

// openExact opens a path, or fails with ELOOP if it has a link in it.
func openExact(path string, flags int, mode uint64) (int, error) {
	for {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Mode: mode, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// file is a file that the guest has taken hold of, with no access to it yet.
type file struct {
	fd   int
	path string // where it is, or was before it was deleted
}

// link returns a path that leads to this very file.
func (f file) link() string { return "/proc/self/fd/" + strconv.Itoa(f.fd) }

// kind returns the S_IFMT bits of its mode.
func (f file) kind() uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(f.fd, &st)
	return st.Mode & unix.S_IFMT
}

func (f file) close() { _ = unix.Close(f.fd) }

// hold takes hold of the file at a place.
func hold(p place, follow bool) (f file, err error) {
	if p.vacant {
		return f, unix.ENOENT
	}
	if !p.held {
		flags := unix.O_PATH
		if !follow {
			flags |= unix.O_NOFOLLOW
		}
		f.fd, err = openExact(p.path+p.end, flags, 0)
		f.path = p.path
		return f, err
	}
	// The one link that the kernel may follow is the last, so the folder before it must be what it seems.
	dir, err := openExact(path.Dir(p.path), unix.O_PATH, 0)
	if err != nil {
		return f, err
	}
	defer unix.Close(dir)
	if f.fd, err = unix.Openat(dir, path.Base(p.path)+p.end, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return f, err
	}
	name, err := os.Readlink(f.link())
	f.path = strings.TrimSuffix(name, " (deleted)")
	// The kernel names / for a file that the host has moved out of its share, and no rule can tell what that was.
	if err != nil || !servers(p.path) || path.Clean(f.path) == "/" || f.path == "//deleted" || !spelledOut(f.path) {
		f.close()
		return f, unix.EACCES
	}
	return f, nil
}

// servers reports whether a file of procfs may be opened for the server. The kernel lets the guest open anything of its
// own there, its memory included. Ask after the file is open: the guest may gain a thread, and never loses one.
func servers(file string) bool {
	rest, ok := strings.CutPrefix(file+"/", "/proc/")
	if !ok {
		return false // the host's, mounted inside a share
	}
	thread, _, _ := strings.Cut(rest, "/")
	return thread == "" || errors.Is(unix.Access("/proc/self/task/"+thread, unix.F_OK), unix.ENOENT)
}
