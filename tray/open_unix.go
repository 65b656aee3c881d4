//go:build !windows

package tray

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// openFile shows a file in the user's viewer, and may wait until that is closed. The path must be absolute.
func openFile(path string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "/usr/bin/open"
	}
	if err := exec.Command(opener, path).Run(); err != nil {
		return fmt.Errorf("%s: %w", opener, err)
	}
	return nil
}
