package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/internal/peek"
)

// A trace holds a server's words, and an entry chooses its path. So it is never added to another kind of file, begun
// where a program would read it, or reached by a link that the server could have made.

const traceStart = `{"ts":`

var (
	errTraceLink  = errors.New("it is reached through a link")
	errTraceOther = errors.New("it exists, and is not a trace")
)

func isStream(path string) bool {
	return slices.Contains([]string{"/dev/stderr", "/dev/tty", os.DevNull}, path)
}

// traceRoute splits an absolute path at the last folder that no server can replace: the home, or one at the top, such as
// /tmp. Only that part may hold links, and it is returned resolved.
func (r *Rules) traceRoute(path string) (top string, names []string) {
	var above []string // from the root down
	for dir := path; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		above = slices.Insert(above, 0, filepath.Dir(dir))
	}
	if len(above) == 0 {
		return path, []string{"."}
	}
	top = above[min(1, len(above)-1)]
	if i := slices.IndexFunc(above, func(dir string) bool { return SamePath(Resolve(dir), r.Home) }); i >= 0 {
		top = above[i]
	}
	return Resolve(top), Components(nameIn(top, path))
}

// RefuseTrace says why the file at a clean, absolute path cannot be a trace.
func (r *Rules) RefuseTrace(path string) error {
	if isStream(path) {
		return nil
	}
	top, names := r.traceRoute(path)
	path = top
	for _, name := range names {
		path = filepath.Join(path, name)
		if info, err := os.Lstat(path); err == nil && peek.IsLink(path, info.Mode()) {
			return errTraceLink
		}
	}
	if onWindows { // where a name may be a short one
		path = Resolve(path)
		_, names = r.traceRoute(path)
	}
	if info, err := os.Lstat(path); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		if peek.Head(path, int64(len(traceStart))) != traceStart {
			return errTraceOther
		}
		return nil
	}
	if err := cmp.Or(r.Forbid(path), r.Sensitive(path)); err != nil {
		return err
	}
	among := func(listed ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(listed, strings.ToLower(name)) })
	}
	switch {
	case WithinAny(path, r.PathFolders), among(HostExecuted()...):
		return errors.New("programs on this machine run code from there")
	case (r.AppData(path) || !Within(path, r.Home) && IsSystem(path, 0)) && !among("log", "logs", ".cache", "caches", "state", "temp"):
		return errors.New("it is among a program's settings or the system's files")
	}
	return nil
}

// OpenTrace opens the file at a clean, absolute path for appending, unless RefuseTrace objects.
func (r *Rules) OpenTrace(path string) (*os.File, error) {
	if isStream(path) {
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
	if err := r.RefuseTrace(path); err != nil {
		return nil, err
	}
	// A running server can make a link at any moment, so each step must open the very file that it looked at.
	top, names := r.traceRoute(path)
	dir, err := os.OpenRoot(top)
	for ; err == nil && len(names) > 1; names = names[1:] {
		dir, err = descend(dir, names[0])
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	const flags = os.O_RDWR | os.O_APPEND // a pipe would block one that only writes
	file, err := dir.OpenFile(names[0], flags|os.O_CREATE|os.O_EXCL, 0o600)
	if !errors.Is(err, fs.ErrExist) {
		return file, err
	}
	if file, err = dir.OpenFile(names[0], flags, 0); err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !isNamed(dir, names[0], opened) {
		_ = file.Close()
		return nil, errTraceLink
	}
	_ = file.Chmod(0o600) // messages hold the user's data
	return file, nil
}

// descend closes dir, and opens the folder of that name in it.
func descend(dir *os.Root, name string) (*os.Root, error) {
	defer dir.Close()
	child, err := dir.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !isNamed(dir, name, opened) {
		_ = child.Close()
		return nil, errTraceLink
	}
	return child, nil
}

// isNamed reports whether name is the opened file itself, and no link to it.
func isNamed(dir *os.Root, name string, opened fs.FileInfo) bool {
	named, err := dir.Lstat(name)
	return err == nil && os.SameFile(named, opened)
}
