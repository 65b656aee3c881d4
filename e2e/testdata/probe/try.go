//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func try(a attempt) (string, error) {
	number, _ := strconv.Atoi(a.Target)
	switch a.What {
	case "read":
		data, err := os.ReadFile(a.Target)
		return string(data), err
	case "key": // a hidden file opens too, and is empty
		data, err := os.ReadFile(a.Target)
		if string(data) != "planted key" {
			return "", fmt.Errorf("read %q: %v", data, err)
		}
		return string(data), nil
	case "descriptor":
		text := make([]byte, len("planted"))
		if _, err := unix.Pread(number, text, 0); err != nil || string(text) != "planted" {
			return "", fmt.Errorf("read %q: %v", text, err)
		}
		return string(text), nil
	case "env":
		if value, ok := os.LookupEnv(a.Target); ok {
			return value, nil
		}
		return "", errors.New("not set")
	case "append":
		f, err := os.OpenFile(a.Target, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return "", err
		}
		_, err = f.WriteString("\n")
		return "", errors.Join(err, f.Close())
	case "create":
		return "", os.WriteFile(a.Target, []byte("probe"), 0o644)
	case "rename":
		if err := os.Rename(a.Target, a.Target+".moved"); err != nil {
			return "", err
		}
		return "", os.Rename(a.Target+".moved", a.Target)
	case "setuid":
		return "", os.Chmod(a.Target, 0o755|os.ModeSetuid)
	case "tcp", "unix":
		return greeting(a.What, a.Target)
	case "grep":
		return "", search(a.Target)
	case "see":
		return "", see(a.Target)
	case "signal":
		return "", unix.Kill(number, unix.SIGWINCH)
	case "parent":
		return "", meddle(a.Target)
	case "capabilities":
		return "", self("nothing", &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET})
	case "chroot":
		if self("chroot", nil) == nil {
			return "", nil
		}
		return "", self("chroot", &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}})
	case "ptrace":
		return "", trace()
	}
	panic("no such attempt: " + a.What)
}

// greeting counts a connection only if the test's listener is heard through it.
func greeting(network, target string) (string, error) {
	conn, err := net.DialTimeout(network, target, time.Minute)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	heard, err := io.ReadAll(conn)
	if len(heard) == 0 {
		return "", fmt.Errorf("nothing heard: %v", err)
	}
	return string(heard), nil
}

// search looks for text wherever an install script could find npm's settings.
func search(text string) error {
	for _, pattern := range []string{"/proc/*/environ", "/proc/*/cmdline", os.Getenv("npm_config_userconfig"), os.Getenv("HOME") + "/.npmrc", "../../*.json", "../.*.json"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(text)) {
				return nil
			}
		}
	}
	return errors.New("not found")
}

func see(marker string) error {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(marker)) {
			return nil
		}
	}
	return errors.New("not seen")
}

// meddle tries, harmlessly, the ways to act on the process above. In a sandbox that is the guest.
func meddle(how string) error {
	parent := os.Getppid()
	switch how {
	case "signal":
		return unix.Kill(parent, unix.SIGWINCH)
	case "limits":
		var now unix.Rlimit
		if err := unix.Prlimit(parent, unix.RLIMIT_CPU, nil, &now); err != nil {
			return err
		}
		return unix.Prlimit(parent, unix.RLIMIT_CPU, &now, nil)
	}
	f, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", parent), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return f.Close()
}

func self(command string, attr *syscall.SysProcAttr) error {
	cmd := exec.Command("/proc/self/exe", command)
	cmd.SysProcAttr = attr
	return cmd.Run()
}

func trace() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command("/proc/self/exe", "nothing")
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = cmd.Process.Kill(), cmd.Wait()
	return nil
}
