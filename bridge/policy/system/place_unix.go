//go:build unix

package system

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"mcp-sandbox/bridge/files"
)

func place() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/mcp-sandbox/policy.toml"
	}
	return "/etc/mcp-sandbox/policy.toml"
}

// checkWriters refuses a file that anybody but root could change, or replace by way of a folder above it.
func checkWriters(file string) error {
	for _, path := range []string{file, files.Resolve(filepath.Dir(file)), files.Resolve(file)} {
		for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			// In a sticky folder only its owner can replace a file.
			open := info.Mode()&0o022 != 0 && (!info.IsDir() || info.Mode()&fs.ModeSticky == 0)
			if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Uid != 0 || open {
				return fmt.Errorf("%s: %s must belong to root, and be writable by nobody else", file, path)
			}
		}
	}
	return nil
}
