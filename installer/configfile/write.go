// Package configfile replaces a client's config safely: under the client's own lock, after a backup, at one stroke,
// and never over a change made meanwhile. It also tells whether a config reaches other machines.
package configfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// ErrChanged says that a file is no longer as it was read.
var ErrChanged = errors.New("it changed while it was being rewritten")

// Replace gives f the content raw, once backUp has stored the old.
func Replace(f *clients.File, raw []byte, backUp func() error) error {
	target, err := peek.Real(f.Path)
	if err != nil {
		return ErrChanged
	}
	info, err := os.Stat(target)
	if err != nil {
		return ErrChanged
	}
	if err := backUp(); err != nil {
		return err
	}
	atomicfile.RemoveLeftovers(filepath.Dir(target)) // the lock on the configs keeps any other run from writing
	err = atomicfile.Replace(target, raw, atomicfile.Options{
		Prepare: func(tmp *os.File) error { return copyAttributes(tmp, target, info) },
		Commit: func() error {
			if !f.Unchanged() {
				return ErrChanged
			}
			return nil
		},
	})
	if err != nil && !errors.Is(err, ErrChanged) {
		return hint.With(withoutPath(err), "the file is as it was; make sure that its folder is yours and its disk has room")
	}
	return err
}

// Put is Replace for a file that is made if f.Raw is nil, and deleted if raw is.
func Put(f *clients.File, raw []byte, backUp func() error) error {
	switch {
	case f.Raw == nil && raw == nil:
		return nil
	case f.Raw == nil:
		return create(f.Path, raw)
	case raw != nil:
		return Replace(f, raw, backUp)
	}
	if err := backUp(); err != nil {
		return err
	}
	if !f.Unchanged() {
		return ErrChanged
	}
	return withoutPath(os.Remove(f.Path))
}

func create(path string, raw []byte) error {
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = atomicfile.Replace(path, raw, atomicfile.Options{Commit: func() error {
			if _, err := os.Lstat(path); err == nil {
				return ErrChanged
			}
			return nil
		}})
	}
	if err != nil && !errors.Is(err, ErrChanged) {
		return hint.With(withoutPath(err), "make sure that its folder is yours and its disk has room")
	}
	return err
}

// withoutPath drops the name of the temporary file, which means nothing to the user.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", pathErr.Op, pathErr.Err)
	}
	return err
}

// CheckWritable respects a read-only file, though a rename could replace it and root could write to it.
func CheckWritable(path string) error {
	target, err := peek.Real(path)
	if err != nil {
		return nil // the write finds out, and plans again
	}
	if info, err := os.Stat(target); err == nil && info.Mode().Perm()&0o222 == 0 || !mayWrite(target) {
		return hint.With(fmt.Errorf("%s:1: the file is read-only", path), "make %s writable, or change it where it is managed", target)
	}
	if dir := filepath.Dir(target); !mayWrite(dir) {
		return hint.With(fmt.Errorf("%s:1: its folder is read-only", path), "make %s writable", dir)
	}
	return nil
}

// MoreReadable reports whether the mode of the file at path lets someone read it whom other's does not. One that Put has
// yet to make will be the user's alone.
func MoreReadable(path, other string) bool {
	info, err := os.Stat(path)
	otherInfo, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && info.Mode().Perm()&^otherInfo.Mode().Perm()&0o044 != 0
}
