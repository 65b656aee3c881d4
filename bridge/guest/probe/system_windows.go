package probe

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

// Kernel names the kernel that this process runs on.
func Kernel() string {
	v := windows.RtlGetVersion()
	return fmt.Sprintf("Windows %d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
}

func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS}
}

func allocate(size int, _ bool) ([]byte, error) { return make([]byte, size), nil }

func see(pid int, _ string) error { return open(pid, windows.PROCESS_QUERY_LIMITED_INFORMATION) }

func poke(pid int, _ string) error { return open(pid, windows.PROCESS_TERMINATE) }

func open(pid int, right uint32) error {
	process, err := windows.OpenProcess(right, false, uint32(pid))
	if err != nil {
		return err
	}
	return windows.CloseHandle(process)
}
