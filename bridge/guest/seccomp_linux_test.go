package guest

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestFilterJudgesCallsByTheirArguments(t *testing.T) {
	vm, err := bpf.NewVM(syscallFilter())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name       string
		arch, call uint32
		args       [4]uint32
		want       uint32
	}{
		{"read", auditArch, unix.SYS_READ, [4]uint32{}, allow},
		{"another processor's call", unix.AUDIT_ARCH_I386, unix.SYS_READ, [4]uint32{}, unix.SECCOMP_RET_KILL_PROCESS},
		{"an x32 call", auditArch, 0x40000000 | unix.SYS_PTRACE, [4]uint32{}, absent},
		{"bpf", auditArch, unix.SYS_BPF, [4]uint32{}, deny},
		{"io_uring", auditArch, unix.SYS_IO_URING_SETUP, [4]uint32{}, absent},
		{"a thread", auditArch, unix.SYS_CLONE, [4]uint32{unix.CLONE_VM | unix.CLONE_THREAD}, allow},
		{"a user namespace", auditArch, unix.SYS_CLONE, [4]uint32{unix.CLONE_NEWUSER | uint32(unix.SIGCHLD)}, deny},
		{"unshare", auditArch, unix.SYS_UNSHARE, [4]uint32{unix.CLONE_NEWNS}, deny},
		{"a TCP socket", auditArch, unix.SYS_SOCKET, [4]uint32{unix.AF_INET6}, allow},
		{"a vsock", auditArch, unix.SYS_SOCKET, [4]uint32{unix.AF_VSOCK}, deny},
		{"typing into a terminal", auditArch, unix.SYS_IOCTL, [4]uint32{0, unix.TIOCSTI}, deny},
		{"another ioctl", auditArch, unix.SYS_IOCTL, [4]uint32{0, unix.TCGETS}, allow},
		{"creating a file", auditArch, unix.SYS_OPENAT, [4]uint32{0, 0, unix.O_CREAT, 0o755}, allow},
		{"creating a set-uid file", auditArch, unix.SYS_OPENAT, [4]uint32{0, 0, unix.O_CREAT, 0o4755}, deny},
		{"its own limits", auditArch, unix.SYS_PRLIMIT64, [4]uint32{0}, allow},
		{"the guest's limits", auditArch, unix.SYS_PRLIMIT64, [4]uint32{1}, deny},
	} {
		// This VM loads words in network order, where the kernel's loads them in the machine's.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data[numberAt:], c.call)
		binary.BigEndian.PutUint32(data[archAt:], c.arch)
		for i, arg := range c.args {
			binary.BigEndian.PutUint32(data[argsAt+8*i:], arg)
		}
		if got, err := vm.Run(data); err != nil || uint32(got) != c.want {
			t.Errorf("%s: %#x, %v; want %#x", c.name, got, err, c.want)
		}
	}
}
