package native

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestOnlyAGuestsTCPSocketsAreTaken(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	tcp, _ := conn.(*net.TCPConn).File()
	defer tcp.Close()
	pair, _ := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	local := []*os.File{os.NewFile(uintptr(pair[0]), ""), os.NewFile(uintptr(pair[1]), "")}

	guest := exec.CommandContext(t.Context(), "sleep", "600")
	guest.ExtraFiles = []*os.File{tcp, local[0], local[1]}
	if err := guest.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guest.Wait() })
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) > "2" && os.Getenv("CI") != "true" {
		t.Skip("missing: the right to take a child's descriptors, which Yama withholds")
	}
	s := &sandbox{cmd: guest}
	for _, fd := range []int{-1, 0, 4, 99} {
		if taken := s.Connection(fd); taken != nil {
			t.Errorf("descriptor %d was taken, as %v", fd, taken.LocalAddr())
		}
	}
	taken := s.Connection(3)
	if taken == nil {
		t.Fatal("the TCP socket was not taken")
	}
	defer taken.Close()
	if taken.LocalAddr().String() != conn.LocalAddr().String() {
		t.Errorf("got %v", taken.LocalAddr())
	}
}
