// Package peek looks at files that may well not be there, so that a missing or unreadable one is an answer and not an
// error.
package peek

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Resolved returns path with its links followed, if it exists.
func Resolved(path string) string {
	if target, err := Real(path); err == nil {
		return target
	}
	return path
}

// Glob returns the paths below dir that match a pattern with slashes, sorted. Nothing in dir's own name is a pattern.
func Glob(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// IsLink reports whether the entry at path, which has this mode, is a symbolic link or one of Windows' junctions. Go gives
// those the same mode as a file that is kept in a cloud.
func IsLink(path string, mode fs.FileMode) bool {
	if mode&fs.ModeIrregular != 0 {
		_, err := os.Readlink(path)
		return err == nil
	}
	return mode&fs.ModeSymlink != 0
}

// Head returns the start of a plain file, or "". It opens nothing else, as a pipe would wait for a writer.
func Head(path string, size int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, size))
	return string(text)
}

// Fingerprint changes when a file is written or replaced. Files in the state folder are named by it.
func Fingerprint(name string, info fs.FileInfo) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %d %d", name, info.Size(), info.ModTime().UnixNano())))
}

// Unchanged reports whether now is the file that was seen before, with the same time and size. before may be nil.
func Unchanged(before, now os.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size()
}
