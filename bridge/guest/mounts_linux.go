package guest

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/guest/wire"
)

// checkMounts makes sure that each mount is the file which the bridge checked, and returns the path of one that is not.
// It may have been swapped for a link since, or the engine may have other folders than the bridge. Where the inodes do not
// settle that, the bridge compares.
func checkMounts(control io.ReadWriter, spec wire.Spec) (other string, err error) {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	settled := spec.BootID != "" && strings.TrimSpace(string(id)) == spec.BootID // on another kernel, inodes have other numbers
	if settled {
		err = asServer(spec.Process.User, func() {
			for path, inode := range spec.Inodes {
				var st unix.Stat_t
				if unix.Stat(path, &st) != nil {
					continue // the server cannot get there either
				}
				if settled = settled && st.Dev == spec.Devices[path]; st.Ino != inode && (other == "" || path < other) {
					other = path
				}
			}
		})
	}
	if err != nil || other != "" || settled || !spec.Compare {
		return other, err
	}
	for err = wire.Send(control, wire.Report{Compare: true}); err == nil; {
		var look wire.Look
		if err = wire.Receive(control, wire.FromBridge, &look); err != nil || len(look.Paths) == 0 {
			break
		}
		var sights []wire.Sight
		err = asServer(spec.Process.User, func() {
			for _, path := range look.Paths {
				sights = append(sights, sightOf(path))
			}
		})
		if err == nil {
			err = wire.Send(control, sights)
		}
	}
	return "", err
}

// fakeownerMagic marks the file system that Docker Desktop lays over its shares.
const fakeownerMagic = 0x6a656a63

// onShare knows virtiofs and sshfs, which are both FUSE. 9p says nothing, as gVisor calls every mount that.
func onShare(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && (fs.Type == unix.FUSE_SUPER_MAGIC || fs.Type == fakeownerMagic)
}

func sightOf(path string) wire.Sight {
	var st unix.Stat_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, new(unix.Statx_t)) // renews what a share has cached
	if unix.Lstat(path, &st) != nil {
		return wire.Sight{}
	}
	write := unix.Access(path, unix.W_OK)
	return wire.Sight{
		Found: true, Device: st.Dev, Owner: int(st.Uid), Modified: time.Unix(st.Mtim.Unix()).UTC(), Changed: time.Unix(st.Ctim.Unix()).UTC(),
		Shared: onShare(path), ReadOnly: errors.Is(write, unix.EROFS), Closed: errors.Is(write, unix.EACCES),
		Dead: st.Mode&unix.S_IFMT == unix.S_IFIFO || st.Mode&unix.S_IFMT == unix.S_IFSOCK && refuses(path),
	}
}

// refuses tries a socket, since a few engines do carry one through a share.
func refuses(socket string) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return errors.Is(unix.Connect(fd, &unix.SockaddrUnix{Name: socket}), unix.ECONNREFUSED)
}

// asServer runs look with the server's rights to files, as the guest's own do not reach into the user's private folders.
// Only this thread has them, and only meanwhile.
func asServer(user *wire.User, look func()) error {
	if user == nil {
		look()
		return nil
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	become := func(call uintptr, id int) error {
		if _, _, errno := unix.RawSyscall(call, uintptr(id), uintptr(id), 0); errno != 0 { // the saved id is the way back
			return errno
		}
		return nil
	}
	own, err := unix.Getgroups()
	if err = errors.Join(err, unix.Setgroups(user.Groups), become(unix.SYS_SETRESGID, user.GID), become(unix.SYS_SETRESUID, user.UID)); err == nil {
		look()
	}
	return errors.Join(err, become(unix.SYS_SETRESUID, 0), become(unix.SYS_SETRESGID, 0), unix.Setgroups(own))
}
