//go:build linux

package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// built is what .ci/setup-distros leaves on the machine.
const built = "/var/tmp/mcp-sandbox-test/debian"

// bootPatience ends a boot that hangs. One takes about a minute on two idle cores.
const bootPatience = 15 * time.Minute

// forEmulation are kernel options that save time, and touch nothing that a sandbox relies on. At random addresses, QEMU
// translates each library again for each process. With no trust in the TSC, each look at the clock goes to a device.
const forEmulation = "norandmaps tsc=reliable mitigations=off init_on_alloc=0 fastboot systemd.default_timeout_start_sec=900"

// Config describes a guest.
type Config struct {
	MemoryMiB int // 2048 if 0
	Shares    []Share
}

// Share is a folder of this machine that the guest mounts by 9p, at the same path. Files keep their owners.
type Share struct{ Path string }

// Guest is a running guest.
type Guest struct {
	Dir string // holds its console's log, the file for `ssh -F`, and sockets

	stop      context.CancelFunc
	processes []chan struct{} // each is closed when one has ended
}

// Start boots a guest, and returns when both accounts are logged in, Docker answers and the shares are mounted.
func Start(ctx context.Context, config Config) (*Guest, error) {
	// Not in TMPDIR, which may be shared, or too long for a socket's path.
	dir, err := os.MkdirTemp("/var/tmp", "mcp-sandbox-debian")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	g := &Guest{Dir: dir, stop: stop}
	overdue := time.AfterFunc(bootPatience, stop)
	defer overdue.Stop()
	if err := g.boot(ctx, config); err != nil {
		console, _ := os.ReadFile(g.path("console.log"))
		log, _ := os.ReadFile(g.path("programs.log"))
		g.Stop()
		return nil, fmt.Errorf("booting the guest: %w\n%s\n%s", err, log, console)
	}
	return g, nil
}

// Stop ends the guest, and forgets whatever was written on its disk.
func (g *Guest) Stop() {
	g.stop()
	for _, ended := range g.processes {
		<-ended
	}
	_ = os.RemoveAll(g.Dir)
}

func (g *Guest) path(name string) string { return filepath.Join(g.Dir, name) }

func (g *Guest) boot(ctx context.Context, config Config) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(g.Dir, 0o755), g.writeSSHConfig(port)); err != nil {
		return err
	}
	qemu, err := g.background(ctx, "qemu-system-x86_64", g.qemuArgs(config, port)...)
	if err != nil {
		return err
	}
	go func() { <-qemu; g.stop() }()
	if err := g.logIn(ctx); err != nil {
		return err
	}
	script := "systemctl start docker.service"
	for i, share := range config.Shares {
		script += fmt.Sprintf(" && mount --mkdir -t 9p -o trans=virtio,version=9p2000.L,msize=524288 share%d %s", i, Quote(share.Path))
	}
	_, err = g.Run(Root, script)
	return err
}

// Accelerator is "kvm" where the processor can virtualise, and "tcg", which is emulation, elsewhere. Some virtual
// machines have a /dev/kvm without that, under which an ordinary kernel never starts.
func Accelerator() string {
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	if runtime.GOARCH == "amd64" && regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) && unix.Access("/dev/kvm", unix.W_OK) == nil {
		return "kvm"
	}
	return "tcg"
}

func (g *Guest) qemuArgs(config Config, port int) []string {
	args := []string{
		"-machine", "q35", "-accel", Accelerator(), "-smp", "2", "-m", strconv.Itoa(cmp.Or(config.MemoryMiB, 2048)),
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "file:" + g.path("console.log"),
		"-kernel", built + "/vmlinuz", "-initrd", built + "/initrd",
		"-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 " + forEmulation,
		"-drive", "file=" + built + "/disk,format=raw,if=virtio,snapshot=on", "-device", "virtio-rng-pci",
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:%d-10.0.2.15:22", port),
	}
	for i, share := range config.Shares {
		path := strings.ReplaceAll(share.Path, ",", ",,")
		args = append(args, "-virtfs", fmt.Sprintf("local,path=%s,mount_tag=share%d,security_model=none,multidevs=remap", path, i))
	}
	return args
}

// background starts a program that ends with ctx or with this process. The channel is closed when it has ended.
func (g *Guest) background(ctx context.Context, program string, args ...string) (<-chan struct{}, error) {
	log, err := os.OpenFile(g.path("programs.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	g.processes = append(g.processes, ended)
	return ended, nil
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
