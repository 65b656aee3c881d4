//go:build !windows

package autostart

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"mcp-sandbox/internal/atomicfile"
)

// file is a login item that is a text file.
type file struct {
	path   string
	render func(command []string) string
	// link, if set, is a symlink to the file without which the system ignores it.
	link string
	// switchedOff, if set, matches what the system's own settings write to disable the item.
	switchedOff *regexp.Regexp
}

func (f file) String() string { return f.path }

func (f file) write(command []string) error {
	if err := atomicfile.Write(f.path, []byte(f.render(command))); err != nil || f.link == "" {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.link), 0o700), removeIfThere(f.link)); err != nil {
		return err
	}
	return os.Symlink(f.path, f.link)
}

func (f file) remove() error { return errors.Join(removeIfThere(f.link), removeIfThere(f.path)) }

func (f file) active() bool {
	text, err := os.ReadFile(cmp.Or(f.link, f.path))
	return err == nil && (f.switchedOff == nil || !f.switchedOff.Match(text))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
