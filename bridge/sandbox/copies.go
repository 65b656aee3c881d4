package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
)

// The most that one --fs flag copies.
const (
	mostCopiedFiles = 2000
	mostCopiedBytes = 50 << 20
)

// parcel is what one --fs flag copies. It is read before any sandbox is made, so a bad flag costs nothing.
type parcel struct {
	policy.Source
	items []item // folders before what is in them
}

type item struct {
	name    string // from the parcel's top, with slashes; "." is the top itself
	mode    fs.FileMode
	content []byte
}

type parcels []parcel

func (r *Recipe) readParcels() (parcels, error) {
	sources, err := r.rules.Sources(r.policy, r.run, r.entry.Dir)
	all := make(parcels, len(sources))
	for i, source := range sources {
		all[i].Source = source
		if err := all[i].read(); err != nil {
			return nil, hint.With(fmt.Errorf("--fs %s: %w", source.Path, err), "copy only what the server needs, or share it with --mount on a local backend")
		}
	}
	return all, err
}

func (p *parcel) read() error {
	dir, top := p.Resolved, "."
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir, top = filepath.Split(dir)
	}
	// Through a root, a folder that is swapped for a link meanwhile cannot lead out.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	files, room := 0, int64(mostCopiedBytes)
	return fs.WalkDir(root.FS(), top, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == top:
		case p.Omits(filepath.Join(dir, name), entry.Type()) && entry.IsDir():
			return fs.SkipDir
		case p.Omits(filepath.Join(dir, name), entry.Type()):
			return nil
		}
		it := item{name: name, mode: fs.ModeDir | 0o755}
		if !entry.IsDir() {
			if it, err = readItem(root, name, room); err != nil {
				return err
			}
			files, room = files+1, room-int64(len(it.content))
		}
		if files > mostCopiedFiles || room < 0 {
			return fmt.Errorf("it holds more than %d files or %d MiB", mostCopiedFiles, mostCopiedBytes>>20)
		}
		if name == top {
			it.name = "."
		}
		p.items = append(p.items, it)
		return nil
	})
}

func readItem(root *os.Root, name string, room int64) (item, error) {
	f, err := root.Open(name)
	if err != nil {
		return item{}, err
	}
	defer f.Close()
	it := item{name: name, mode: 0o644}
	if info, err := f.Stat(); err == nil && info.Mode()&0o100 != 0 {
		it.mode = 0o755
	}
	it.content, err = io.ReadAll(io.LimitReader(f, room+1))
	return it, err
}

// respell makes an argument that names one of the user's files name its copy.
func (ps parcels) respell(value string) string {
	for _, p := range ps {
		if respelled := p.Respell(value); respelled != value {
			return respelled
		}
	}
	return value
}

// folders returns where the copied folders are in the sandbox.
func (ps parcels) folders() (folders []string) {
	for _, p := range ps {
		if p.items[0].mode.IsDir() {
			folders = append(folders, p.To)
		}
	}
	return folders
}

// unpack writes the parcel into a folder that no sandbox has touched yet.
func (p parcel) unpack(to string) error {
	err := os.MkdirAll(filepath.Dir(to), 0o755)
	for _, it := range p.items {
		if name := filepath.Join(to, it.name); it.mode.IsDir() {
			err = cmp.Or(err, os.MkdirAll(name, 0o755))
		} else {
			err = cmp.Or(err, os.WriteFile(name, it.content, it.mode))
		}
	}
	return err
}

// archive returns a tar to unpack at a VM's root. E2B's own upload would lose the modes and the empty folders.
func (ps parcels) archive() ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	var failed error
	add := func(name string, it item) {
		header := &tar.Header{Name: name[1:], Mode: int64(it.mode.Perm()), Size: int64(len(it.content)), Uname: e2b.User, Gname: e2b.User, ModTime: time.Now()}
		if it.mode.IsDir() {
			header.Typeflag = tar.TypeDir
		}
		unwritten := w.WriteHeader(header)
		_, err := w.Write(it.content)
		failed = cmp.Or(failed, unwritten, err)
	}
	for _, p := range ps {
		for dir := path.Dir(p.To); strings.HasPrefix(dir, e2b.Home+"/"); dir = path.Dir(dir) {
			add(dir, item{mode: fs.ModeDir | 0o755})
		}
		for _, it := range p.items {
			add(path.Join(p.To, it.name), it)
		}
	}
	failed = errors.Join(failed, w.Close())
	return archive.Bytes(), failed
}
