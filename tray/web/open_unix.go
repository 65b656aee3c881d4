//go:build !windows

package web

import "syscall"

// inBackground keeps the page from ending with the tray's terminal, perhaps in the middle of an install.
func inBackground() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
