//go:build !linux && !windows

package clients

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
)

func running(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return exec.Command("/usr/bin/pgrep", "-x", "-U", strconv.Itoa(os.Getuid()), name).Run() == nil
	})
}
