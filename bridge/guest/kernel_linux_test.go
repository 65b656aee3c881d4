package guest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/pathcheck"
	"mcp-sandbox/bridge/guest/wire"
)

// These tests make real system calls, so they hold the tables against the kernel of whichever processor runs them.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onThread runs steps on a thread that ends with them, and with it all that confines it.
func onThread(t *testing.T, steps ...func() error) {
	t.Helper()
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		for i := 0; err == nil && i < len(steps); i++ {
			err = steps[i]()
		}
		done <- err
	}()
	must(t, <-done)
}

func filter() error {
	_, err := install(syscallFilter(), 0)
	return err
}

func noFilter() error { return nil }

func TestKernelRefusesEachForbiddenCall(t *testing.T) {
	type call struct {
		number uint32
		args   [2]uintptr
		want   unix.Errno
	}
	const passed = unix.EDOM
	calls := []call{
		{unix.SYS_CLONE3, [2]uintptr{}, unix.ENOSYS}, {unix.SYS_OPENAT2, [2]uintptr{}, unix.ENOSYS}, {unix.SYS_IO_URING_SETUP, [2]uintptr{}, unix.ENOSYS},
		{unix.SYS_SETXATTRAT, [2]uintptr{}, unix.ENOSYS},
		{unix.SYS_UNSHARE, [2]uintptr{unix.CLONE_NEWUSER}, unix.EPERM}, {unix.SYS_UNSHARE, [2]uintptr{unix.CLONE_FS}, passed},
		{unix.SYS_SOCKET, [2]uintptr{unix.AF_VSOCK}, unix.EPERM}, {unix.SYS_SOCKET, [2]uintptr{unix.AF_INET}, passed},
		{unix.SYS_IOCTL, [2]uintptr{0, unix.TIOCSTI}, unix.EPERM}, {unix.SYS_IOCTL, [2]uintptr{0, unix.TCGETS}, passed},
		{unix.SYS_PRLIMIT64, [2]uintptr{1}, unix.EPERM}, {unix.SYS_PRLIMIT64, [2]uintptr{0}, passed},
	}
	for _, number := range forbiddenCalls() {
		calls = append(calls, call{number: number, want: unix.EPERM})
	}
	// A filter that is older than ours answers what ours lets through. So no call takes effect, and an EPERM is ours
	// whoever runs the test.
	beneath := func() error {
		program := []bpf.Instruction{bpf.LoadAbsolute{Off: numberAt, Size: 4}}
		for _, c := range calls {
			program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: c.number, SkipFalse: 1}, bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(passed)})
		}
		_, err := install(append(program, bpf.RetConstant{Val: allow}), 0)
		return err
	}
	try := func(want func(call) unix.Errno) func() error {
		return func() error {
			for _, c := range calls {
				if _, _, got := unix.RawSyscall(uintptr(c.number), c.args[0], c.args[1], 0); got != want(c) {
					t.Errorf("call %d with %#x: %v; want %v", c.number, c.args, got, want(c))
				}
			}
			return nil
		}
	}
	onThread(t, beneath, try(func(call) unix.Errno { return passed }), filter, try(func(c call) unix.Errno { return c.want }))
}

// The place of clone's flags differs between processors.
func TestKernelRefusesANamespaceForAChild(t *testing.T) {
	start := func(flags uintptr) error {
		cmd := exec.Command("true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flags}
		return cmd.Run()
	}
	if err := start(unix.CLONE_NEWUSER); err != nil {
		missing(t, fmt.Sprint("user namespaces: ", err))
	}
	onThread(t, filter, func() error {
		if err := start(unix.CLONE_NEWUSER); !errors.Is(err, unix.EPERM) {
			t.Errorf("with a namespace: %v", err)
		}
		return start(0)
	})
}

func missing(t *testing.T, part string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal("missing: " + part)
	}
	t.Skip("missing: " + part)
}

func TestKernelMakesNoSetUIDFile(t *testing.T) {
	const mode = unix.S_ISUID | 0o700
	for name, do := range map[string]func(file string) error{
		"openat": func(file string) error {
			fd, err := unix.Openat(unix.AT_FDCWD, file, unix.O_CREAT, mode)
			return errors.Join(err, unix.Close(fd))
		},
		"mknodat": func(file string) error { return unix.Mknodat(unix.AT_FDCWD, file, unix.S_IFREG|mode, 0) },
		"fchmodat": func(file string) error {
			return errors.Join(os.WriteFile(file, nil, 0o600), unix.Fchmodat(unix.AT_FDCWD, file, mode, 0))
		},
		"fchmod": func(file string) error {
			fd, err := unix.Open(file, unix.O_CREAT, 0o600)
			return errors.Join(err, unix.Fchmod(fd, mode), unix.Close(fd))
		},
	} {
		for want, confine := range map[bool]func() error{true: noFilter, false: filter} {
			file := filepath.Join(t.TempDir(), name)
			var err error
			onThread(t, confine, func() error { err = do(file); return nil })
			info, _ := os.Stat(file)
			if made := info != nil && info.Mode()&os.ModeSetuid != 0; made != want || errors.Is(err, unix.EPERM) == want {
				t.Errorf("%s: made %v, want %v: %v", name, made, want, err)
			}
		}
	}
}

// A 32-bit program has other numbers for all calls, so the filter could not judge them.
func TestKernelKillsA32BitProgram(t *testing.T) {
	machine, exit := elf.EM_386, []byte{0x31, 0xdb, 0x31, 0xc0, 0x40, 0xcd, 0x80} // ebx = 0, eax = 1, int 0x80
	if runtime.GOARCH == "arm64" {
		machine, exit = elf.EM_ARM, []byte{0, 0, 0xa0, 0xe3, 1, 0x70, 0xa0, 0xe3, 0, 0, 0, 0xef} // r0 = 0, r7 = 1, svc
	}
	const at, header, segment, eabi5 = 0x10000, unsafe.Sizeof(elf.Header32{}), unsafe.Sizeof(elf.Prog32{}), 5 << 24
	size := uint32(header+segment) + uint32(len(exit))
	var program bytes.Buffer
	for _, part := range []any{
		elf.Header32{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 1, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Flags: eabi5,
			Entry: uint32(at + header + segment), Phoff: uint32(header), Ehsize: uint16(header), Phentsize: uint16(segment), Phnum: 1,
		},
		elf.Prog32{Type: uint32(elf.PT_LOAD), Vaddr: at, Filesz: size, Memsz: size, Flags: uint32(elf.PF_R | elf.PF_X), Align: at},
		exit,
	} {
		must(t, binary.Write(&program, binary.LittleEndian, part))
	}
	cmd := func(file string) error { return (&exec.Cmd{Path: file, Dir: filepath.Dir(file)}).Run() }
	file := filepath.Join(t.TempDir(), "exit")
	must(t, os.WriteFile(file, program.Bytes(), 0o700))
	if err := cmd(file); errors.Is(err, unix.ENOEXEC) {
		t.Skip("this kernel runs no 32-bit program")
	} else {
		must(t, err)
	}
	onThread(t, filter, func() error {
		if err := cmd(file); !strings.Contains(fmt.Sprint(err), unix.SIGSYS.String()) {
			t.Errorf("it ended with %v", err)
		}
		return nil
	})
}

func TestLandlockLetsOnlyTheWritablePathsBeWritten(t *testing.T) {
	if abi, _ := ll.LandlockGetABIVersion(); abi < 2 {
		missing(t, "Landlock 2")
	}
	share, other := t.TempDir(), t.TempDir()
	write := func(dir string) error { return os.WriteFile(filepath.Join(dir, "file"), nil, 0o600) }
	restrict := func() error {
		_, err := restrictFiles(wire.Process{Writable: []string{share}})
		return err
	}
	onThread(t, func() error { return write(other) }, restrict, func() error {
		if err := write(other); !errors.Is(err, unix.EACCES) {
			t.Errorf("outside the share: %v", err)
		}
		_, err := os.ReadFile(filepath.Join(other, "file"))
		return errors.Join(err, write(share), os.Mkdir(filepath.Join(share, "sub"), 0o700), os.Rename(filepath.Join(share, "file"), filepath.Join(share, "sub/file")))
	})
}

// pathCalls has each kind of call that the guest makes for a server. Each changes or reads what is in the folder dir.
func pathCalls(dir string) map[string]func() error {
	file, fresh := dir+"/file", func(name string) string { return dir + "/new-" + name }
	open := func(name string, flags int, then func(fd int) error) func() error {
		return func() error {
			fd, err := unix.Open(name, flags, 0o600)
			if err != nil {
				return err
			}
			return errors.Join(then(fd), unix.Close(fd))
		}
	}
	nothing := func(int) error { return nil }
	return map[string]func() error{
		"write":     open(file, unix.O_WRONLY|unix.O_NOFOLLOW, nothing),
		"create":    open(fresh("file"), unix.O_CREAT|unix.O_EXCL, nothing),
		"tmpfile":   open(dir, unix.O_TMPFILE|unix.O_WRONLY, nothing),
		"by a link": open(dir+"-link/file", unix.O_RDWR, nothing),
		"reopen": open(file, unix.O_PATH, func(fd int) error {
			return open(fmt.Sprint("/proc/self/fd/", fd), unix.O_WRONLY, nothing)()
		}),
		"fchmod":   open(file, unix.O_RDONLY, func(fd int) error { return unix.Fchmod(fd, 0o700) }),
		"fchown":   open(file, unix.O_RDONLY, func(fd int) error { return unix.Fchown(fd, -1, os.Getgid()) }),
		"chmod":    func() error { return unix.Chmod(file, 0o700) },
		"chown":    func() error { return unix.Chown(file, -1, os.Getgid()) },
		"truncate": func() error { return unix.Truncate(file, 1) },
		"mkdir":    func() error { return unix.Mkdir(fresh("folder"), 0o700) },
		"mknod":    func() error { return unix.Mkfifo(fresh("pipe"), 0o600) },
		"symlink":  func() error { return unix.Symlink("file", fresh("symlink")) },
		"link":     func() error { return unix.Link(file, fresh("link")) },
		"rename":   func() error { return unix.Rename(dir+"/old", fresh("name")) },
		"rename2": func() error {
			return unix.Renameat2(unix.AT_FDCWD, dir+"/old2", unix.AT_FDCWD, fresh("name2"), unix.RENAME_NOREPLACE)
		},
		"unlink": func() error { return unix.Unlink(dir + "/spare") },
	}
}

// TestPathRulesHoldForEachCall runs itself as the server, since the guest keeps its own files in /proc from one.
func TestPathRulesHoldForEachCall(t *testing.T) {
	const shareVar = "MCP_SANDBOX_TEST_SHARE"
	if share := os.Getenv(shareVar); share != "" {
		actAsServer(t, share)
		return
	}
	share, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range []string{"plain", ".git", "secret"} {
		must(t, errors.Join(os.Mkdir(share+"/"+dir, 0o700), os.Symlink(dir, share+"/"+dir+"-link")))
		for _, name := range []string{"file", "old", "old2", "spare"} {
			must(t, os.WriteFile(filepath.Join(share, dir, name), []byte("text"), 0o600))
		}
	}
	shares := []wire.Share{{Path: share, Rules: glob.Rules{Hidden: glob.New("secret"), ReadOnly: glob.New("**/.git")}}}
	server := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	server.Env = append(os.Environ(), shareVar+"="+share)
	onThread(t, func() error {
		listener, err := install(pathcheck.Filter(true, false), pathcheck.FilterFlags)
		if err != nil {
			return err
		}
		defer unix.Close(listener)
		ready := make(chan error)
		go func() {
			checker, err := pathcheck.New(os.Getpid(), listener, shares, func(wire.Refusal) {})
			if ready <- err; err == nil {
				checker.Serve()
			}
		}()
		return errors.Join(<-ready, filter(), func() error {
			if out, err := server.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		}())
	})
	for dir, want := range map[string]int{"plain": 8, ".git": 4} {
		if made, _ := os.ReadDir(share + "/" + dir); len(made) != want {
			t.Errorf("%s has %v", dir, made)
		}
	}
}

func actAsServer(t *testing.T, share string) {
	for dir, want := range map[string]error{"plain": nil, ".git": unix.EROFS} {
		for name, do := range pathCalls(share + "/" + dir) {
			if err := do(); !errors.Is(err, want) {
				t.Errorf("%s in %s: %v; want %v", name, dir, err, want)
			}
		}
	}
	for name, readable := range map[string]bool{".git/file": true, "secret/file": false, "secret-link/file": false} {
		if text, err := os.ReadFile(share + "/" + name); slices.Equal(text, []byte("text")) != readable {
			t.Errorf("%s: %q, %v", name, text, err)
		}
	}
	// These flags have other bits on arm64 than on amd64.
	if _, err := unix.Open(share+"/plain/file", unix.O_DIRECTORY, 0); !errors.Is(err, unix.ENOTDIR) {
		t.Errorf("a file opened as a folder: %v", err)
	}
	if _, err := unix.Open(share+"/plain-link", unix.O_NOFOLLOW, 0); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a link that is not to be followed: %v", err)
	}
}
