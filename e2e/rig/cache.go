//go:build linux

package rig

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
)

// cacheDir returns a folder that outlasts the run. It is outside the real home, and every user can read it.
func cacheDir(name string) (string, error) {
	root := fmt.Sprintf("/var/tmp/mcp-sandbox-test-cache-%d", os.Getuid())
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	// Programs are run from here, and anyone can make a folder in /var/tmp.
	if info, err := os.Lstat(root); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s belongs to another user: remove it", root)
	}
	dir := filepath.Join(root, name)
	return dir, os.MkdirAll(dir, 0o755)
}

// once has create make path, unless it is there already. Tests and other runs that want it too wait.
func once(t testing.TB, path string, create func(partial string)) {
	t.Helper()
	lock := flock.New(path + ".lock")
	check(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return
	}
	partial := path + ".partial"
	removeTree(partial)
	create(partial)
	check(t, os.Rename(partial, path))
}

// removeTree removes read-only folders too.
func removeTree(root string) {
	if os.RemoveAll(root) == nil {
		return
	}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(root)
}
