package seatbelt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/verify"
)

// This file is all that only a Mac can run, apart from sandbox-exec itself.

// systemVersion changes with each update of macOS, and of its kernel.
func systemVersion() (string, error) {
	build, err := unix.Sysctl("kern.osversion")
	kernel, kernelErr := unix.Sysctl("kern.version")
	return build + ", " + kernel, cmp.Or(err, kernelErr)
}

func processes() (table []process, err error) {
	const zombie = 5 // SZOMB
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for _, row := range rows {
		pid, born := int(row.Proc.P_pid), row.Proc.P_starttime
		session, gone := unix.Getsid(pid)
		if gone != nil {
			session = pid // if it led one, that is the one
		}
		table = append(table, process{identity{pid, fmt.Sprintf("%d.%06d", born.Sec, born.Usec)}, int(row.Eproc.Ppid), int(row.Eproc.Pgid), session, row.Proc.P_stat == zombie})
	}
	return table, err
}

// systemProbes go to no service of the Mac's, which could prompt the user. They ask the kernel whether they would be let.
func systemProbes(o probeOrder) []probe {
	all := []probe{
		{"it can look up users", mayDo("mach-lookup", byGlobalName, "com.apple.system.opendirectoryd.libinfo"), true},
		// Otherwise the probe for other processes' arguments would fail before it had asked for them.
		{"it can read a sysctl by its name", func() error {
			_, err := unix.Sysctl("kern.ostype")
			return err
		}, true},
		{"it cannot open an app", mayDo("lsopen", byNothing, ""), false},
		{"it cannot send an Apple event", mayDo("appleevent-send", byNothing, ""), false},
		{"it cannot give launchd a job", mayDo("job-creation", byNothing, ""), false},
		{"it cannot write to a terminal", mayDo("file-write-data", byPath, "/dev/tty"), false},
		{"it cannot compress a read-only file", func() error { return mayControl(filepath.Join(o.Share, ".git/config"), 80) }, false},
		{"it cannot move a read-only file's extents", func() error { return mayControl(filepath.Join(o.Share, ".git/config"), 110) }, false},
		{"a folder with a hidden file cannot be cloned", func() error {
			return unix.Clonefile(filepath.Join(o.Share, "cloned"), filepath.Join(o.Home, "cloned"), 0)
		}, false},
		{"your files are hidden on the data volume too", func() error {
			_, err := os.ReadFile(filepath.Join("/System/Volumes/Data", o.Outside, "file"))
			return err
		}, false},
	}
	for _, name := range []string{
		"coreservices.launchservicesd", "lsd.mapdb", "coreservices.appleevents", "SecurityServer", "securityd.xpc", "secd", "pasteboard.1", "trustd.agent", "dnssd.service",
	} {
		all = append(all, probe{verify.Promise("it cannot reach com.apple." + name), mayDo("mach-lookup", byGlobalName, "com.apple."+name), false})
	}
	return all
}

// What sandbox_check takes its last argument for.
const (
	byNothing = iota
	byPath
	byGlobalName
)

func mayDo(operation string, filter uintptr, subject string) func() error {
	return func() error {
		check, err := purego.Dlsym(purego.RTLD_DEFAULT, "sandbox_check")
		if err != nil {
			return err
		}
		var pinned runtime.Pinner
		defer pinned.Unpin()
		text := func(s string) uintptr {
			first := &append([]byte(s), 0)[0]
			pinned.Pin(first)
			return uintptr(unsafe.Pointer(first))
		}
		// The subject is variadic. That makes it the fourth register on amd64, and the first word of the stack on arm64.
		last := text(subject)
		if answer, _, _ := purego.SyscallN(check, uintptr(os.Getpid()), text(operation), filter, last, 0, 0, 0, 0, last); uint32(answer) != 0 {
			return fmt.Errorf("the kernel does not allow %s %s", operation, subject)
		}
		return nil
	}
}

// mayControl makes an fcntl that is wrong on purpose. It succeeds if the file system gets to say so.
func mayControl(name string, command int) error {
	f, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		if f, err = os.Open(name); err != nil {
			return nil // not being able to ask must not pass for a refusal
		}
	}
	defer f.Close()
	if _, err := unix.FcntlInt(f.Fd(), command, -1); errors.Is(err, unix.EPERM) {
		return err
	}
	return nil
}
