//go:build !windows

package guard

import (
	"os"
	"os/exec"
)

// runInBackground lets a command that is called off finish its write and remove its sandbox.
func runInBackground(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
}
