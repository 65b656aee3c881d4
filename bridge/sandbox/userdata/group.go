package userdata

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// group is files that are copied all together or not at all: one file, or an SQLite database and then its journals.
// SQLite would apply a journal to another state of its database, and so undo or spoil that.
type group struct {
	item   Pair
	home   *os.Root
	byName bool
	logins bool              // the item's were copied, or are to be
	given  bool              // some file of the item has been copied in
	agreed map[string]string // the record's
	files  []file
}

// file is one file of an item. The content of a side that lacks it is nil.
type file struct {
	name           string // in home
	rest           string // in the item
	originalPath   string
	original, copy []byte
	agreed         string
}

func (f file) originalChanged() bool { return digest(f.original) != f.agreed }
func (f file) copyChanged() bool     { return digest(f.copy) != f.agreed }
func (f file) differs() bool         { return digest(f.copy) != digest(f.original) }

func (g group) has(is func(file) bool) bool { return slices.ContainsFunc(g.files, is) }

func (g group) newer() bool {
	return g.files[0].copy != nil && g.has(file.copyChanged) && g.has(file.differs)
}

// take makes g the group of the first of an item's sorted members, reads its originals, and returns the other members.
func (g *group) take(to string, members []string) (left []string, err error) {
	g.files, left = nil, members[1:]
	add := func(rest string) {
		f := file{name: path.Join(to, rest), rest: rest, agreed: g.agreed[path.Join(to, rest)]}
		if g.item.Original != "" && err == nil {
			f.originalPath = filepath.Join(g.item.Original, filepath.FromSlash(rest))
			f.original, err = readRegular(os.OpenFile, f.originalPath)
		}
		g.files = append(g.files, f)
	}
	if add(members[0]); bytes.HasPrefix(g.files[0].original, []byte("SQLite format 3\x00")) {
		for _, suffix := range []string{"-journal", "-shm", "-wal"} {
			if i, found := slices.BinarySearch(left, members[0]+suffix); found {
				add(left[i])
				left = slices.Delete(left, i, i+1)
			}
		}
	}
	return left, err
}

// readCopies is left until they are needed, since a server can make them large.
func (g group) readCopies() (err error) {
	for i := range g.files {
		f := &g.files[i]
		if f.copy, err = readInside(g.home, f.name); err != nil {
			return err
		}
		if len(f.copy) == 0 && f.agreed == "" && f.original != nil {
			f.copy = nil // the mount point of a shared file
		}
	}
	return nil
}

func digest(content []byte) string {
	if content == nil {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(content))
}
