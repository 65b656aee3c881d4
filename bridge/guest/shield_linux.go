package guest

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
	"kernel.org/pub/linux/libs/security/libcap/psx"

	"mcp-sandbox/bridge/guest/wire"
)

// guestUID is the guest's real uid in a container, which no server shares.
const guestUID = 65532

// shield puts the guest out of the server's reach, and drops all its rights but these: to end the server, to listen on
// low ports, to read the server's memory if it is to check its calls, and to set a virtual machine's clock. That it holds
// capabilities which the server lacks also stops tracing and renicing.
func shield(role string, p wire.Process) error {
	keep := uint32(1<<unix.CAP_KILL | 1<<unix.CAP_NET_BIND_SERVICE)
	if len(p.Shares) > 0 {
		keep |= 1 << unix.CAP_SYS_PTRACE
	}
	if role == VM {
		keep |= 1 << unix.CAP_SYS_TIME
	}
	if p.User != nil {
		// Who may signal a process goes by its real and saved uid. An effective uid of 0 keeps the capabilities.
		if err := syscall.Setresuid(guestUID, 0, guestUID); err != nil {
			return fmt.Errorf("changing the guest's uid: %w", err)
		}
		if len(p.Shares) > 0 {
			if err := useFilesAs(p.User); err != nil {
				return err
			}
		}
	}
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	data := &[2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	var pin runtime.Pinner
	pin.Pin(header)
	pin.Pin(data)
	defer pin.Unpin()
	if _, _, errno := psx.Syscall3(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(data)), 0); errno != 0 {
		return fmt.Errorf("dropping the guest's capabilities: %w", errno)
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
