package guard

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// runInBackground keeps a console window from opening.
func runInBackground(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
