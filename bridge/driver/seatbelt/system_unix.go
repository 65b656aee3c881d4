//go:build linux || darwin

package seatbelt

import (
	"cmp"
	"io"
	"os"
	"syscall"
)

func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
func ownGroup() *syscall.SysProcAttr   { return &syscall.SysProcAttr{Setpgid: true} }

func become(program string, argv, env []string) error { return syscall.Exec(program, argv, env) }

func closeOnExec(fd int) { syscall.CloseOnExec(fd) }

func terminate(pid int) { _ = syscall.Kill(pid, syscall.SIGTERM) }

// kill takes the whole group, which also gets a child that is born meanwhile.
func kill(pid, group int) {
	if group > 1 && group != syscall.Getpgrp() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// readNow does not wait: with nothing in the pipe, it returns io.EOF.
func readNow(pipe *os.File, p []byte) (n int, err error) {
	raw, err := pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if n <= 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, nil
}
