package probe

import (
	"bytes"
	"errors"

	"golang.org/x/sys/unix"
)

func see(pid int, name string) error {
	arguments, err := unix.SysctlRaw("kern.procargs2", pid)
	if err == nil && !bytes.Contains(arguments, []byte(name)) {
		return errors.New("its arguments are not shown")
	}
	return err
}

func poke(pid int, _ string) error { return unix.Kill(pid, 0) }
