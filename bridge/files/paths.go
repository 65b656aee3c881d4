package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/winpath"
)

// Resolve follows the links in as much of path as exists. Rules go by its result, which on Windows is also the one
// spelling of the many that a file has.
func Resolve(path string) string { return resolve(path, Resolve) }

// resolver returns Resolve for one survey of many paths, most of them absent, that have their folders in common.
func resolver() (remembering func(string) string) {
	known := map[string]string{}
	return func(path string) string {
		if _, ok := known[path]; !ok {
			known[path] = resolve(path, remembering)
		}
		return known[path]
	}
}

func resolve(path string, resolveParent func(string) string) string {
	if onWindows && filepath.IsAbs(path) {
		return winpath.Resolve(path, peek.Real)
	}
	// Most clients' configs are absent, and each launch resolves them all. One call says so, where a walk takes one a name.
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		if resolved, err := peek.Real(path); err == nil {
			return resolved
		}
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveParent(parent), filepath.Base(path))
	}
	return path
}

// Clean is filepath.Clean, which on Windows leaves prefixes and other noise in an absolute path.
func Clean(path string) string {
	if onWindows && filepath.IsAbs(path) {
		return winpath.Clean(path)
	}
	return filepath.Clean(path)
}

func SamePath(a, b string) bool {
	return a == b || runtime.GOOS != "linux" && strings.EqualFold(a, b)
}

// Within reports whether path is dir or is below it. Both are clean.
func Within(path, dir string) bool {
	if dir == "" || len(path) < len(dir) || !SamePath(path[:len(dir)], dir) {
		return false
	}
	return len(path) == len(dir) || path[len(dir)] == filepath.Separator || dir[len(dir)-1] == filepath.Separator
}

func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return Within(path, dir) })
}

func OverlapsAny(path string, others []string) bool {
	return WithinAny(path, others) || holdsAny(path, others)
}

func IsRelative(s string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(s), "/")
	return first == "." || first == ".."
}

// Absolute returns the path that s spells, starting from home or dir. It is "" if s does not look like a path,
// or is relative and dir is unknown.
func Absolute(s, home, dir string) string {
	switch {
	case s == "~" || strings.HasPrefix(filepath.ToSlash(s), "~/"):
		return Clean(filepath.Join(home, s[1:]))
	case filepath.IsAbs(s):
		return Clean(s)
	case IsRelative(s) && dir != "":
		return Clean(filepath.Join(dir, s))
	}
	return ""
}

func Components(path string) []string { return strings.Split(filepath.ToSlash(path), "/") }

// IsFolder is false for a link to one.
func IsFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func HoldsFile(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}
