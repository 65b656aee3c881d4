package watch

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// maxLinks ends a loop of symlinks.
const maxLinks = 40

// plan holds real paths only, so that no folder is watched under two names.
type plan struct {
	folders map[string]bool // to be watched
	names   map[string]bool // paths whose events matter
	listed  map[string]bool // folders in which any name that comes or goes matters
}

func planFor(files, dirs []string) plan {
	p := plan{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, file := range files {
		p.follow(file)
	}
	for _, dir := range dirs {
		if path, isDir := p.follow(dir); isDir {
			p.folders[path], p.listed[path] = true, true
		}
	}
	return p
}

// follow walks path as the system would. It watches for each symlink on the way, and for the last step: the
// path's own name, or the first one that is missing. Plain folders on the way are not watched, since busy ones
// would wake us all day.
func (p plan) follow(path string) (resolved string, isDir bool) {
	at, rest := split(path)
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err == nil && info.IsDir() && len(rest) > 0 {
			at = next
			continue
		}
		p.folders[at], p.names[at], p.names[next] = true, true, true
		if err != nil {
			return "", false
		}
		// Windows reports a junction as irregular.
		if info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
			return next, info.IsDir()
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return "", false
		}
		root, steps := split(target)
		if filepath.IsAbs(target) {
			at = root
		}
		rest = append(steps, rest...)
	}
	return at, true
}

func split(path string) (root string, steps []string) {
	volume := filepath.VolumeName(path)
	steps = strings.FieldsFunc(filepath.ToSlash(path[len(volume):]), func(r rune) bool { return r == '/' })
	return volume + string(filepath.Separator), steps
}

// matters passes over mere writes in a listed folder: clients keep busy databases beside their configs.
func (p plan) matters(event fsnotify.Event) bool {
	path := filepath.Clean(event.Name)
	return p.names[path] || p.listed[filepath.Dir(path)] && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename)
}

// covers reports whether every event that matters to next mattered to p.
func (p plan) covers(next plan) bool {
	for name := range next.names {
		if !p.names[name] {
			return false
		}
	}
	for dir := range next.listed {
		if !p.listed[dir] {
			return false
		}
	}
	return true
}
