//go:build unix

package bridge

import (
	"os"

	"golang.org/x/sys/unix"
)

// hangUpProbe returns a test for whether the other end of out is closed. EOF on stdin is not enough: it is not seen
// while a stuck server holds up the input, and piped input ends although the answers are still wanted.
func hangUpProbe(out *os.File) func() bool {
	conn, err := out.SyscallConn()
	if err != nil {
		return nil
	}
	return func() (gone bool) {
		_ = conn.Control(func(fd uintptr) {
			// macOS reports nothing unless some event is asked for.
			fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
			_, err := unix.Poll(fds, 0)
			gone = err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
		})
		return gone
	}
}
