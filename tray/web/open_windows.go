package web

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// inBackground keeps a console window from opening.
func inBackground() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
