// Package atomicfile replaces a file so that a crash or a full disk leaves the old content or the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"mcp-sandbox/internal/inuse"
	"mcp-sandbox/internal/peek"
)

const temporary = ".mcp-sandbox-*.tmp"

// Options adjust a Replace.
type Options struct {
	// Prepare runs on the finished temporary file, to give it a mode and an owner. Without it the file is private.
	Prepare func(*os.File) error
	// Commit runs last before the rename, and can call the replacement off.
	Commit func() error
	// Volatile skips the flush to disk, for files that mean nothing after a reboot.
	Volatile bool
}

// Write replaces path with a private file, making private folders above it as needed.
func Write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return Replace(path, data, Options{})
}

// Replace replaces path. If it is a symlink, the link stays and its target is replaced.
func Replace(path string, data []byte, opts Options) error {
	if target, err := peek.Real(path); err == nil {
		path = target
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	tmp, err := os.CreateTemp(filepath.Dir(path), temporary)
	if err != nil {
		return err
	}
	err = errors.Join(fill(tmp, data, opts), tmp.Close())
	if err == nil {
		err = inuse.Retry(func() error { return commit(tmp.Name(), path, opts) })
	}
	if err != nil {
		_ = os.Remove(tmp.Name())
		return err
	}
	if !opts.Volatile {
		syncDir(filepath.Dir(path))
	}
	return nil
}

func commit(tmp, path string, opts Options) error {
	if opts.Commit != nil {
		if err := opts.Commit(); err != nil {
			return err
		}
	}
	return os.Rename(tmp, path)
}

// RemoveLeftovers deletes the half-written files that a killed process left in dir. The caller must know that no
// other is replacing a file there.
func RemoveLeftovers(dir string) {
	names, _ := fs.Glob(os.DirFS(dir), temporary)
	for _, name := range names {
		_ = os.Remove(filepath.Join(dir, name))
	}
}

func fill(f *os.File, data []byte, opts Options) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	if opts.Prepare != nil {
		if err := opts.Prepare(f); err != nil {
			return err
		}
	}
	if opts.Volatile {
		return nil
	}
	return f.Sync()
}

// syncDir makes a rename durable where the system can; Windows and some network drives cannot.
func syncDir(dir string) {
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
}
