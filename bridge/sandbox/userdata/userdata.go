// Package userdata copies what a server stored outside its sandbox into its private home, and back on request. It
// remembers each file as it was copied, so it can tell which side has changed since. It deletes only the journal of
// a database that it replaces, and what it has backed up.
package userdata

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/owndata"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

const format = 1

// UserData is the data of one named server.
type UserData struct {
	State   state.Dir
	Name    string
	Items   []policy.Carry
	Package string // where its package is on the host, or "" if that is not known
	// WithLogins has In copy the credentials of the items that have Logins. No launch sets it, so later ones stay outside.
	WithLogins bool

	denies func(path string) bool // nil denies nothing
}

// Of returns the data of the server called name.
func Of(m *machine.Machine, name string, p *policy.Policy, command launch.Command) UserData {
	d := UserData{State: m.Dir, Name: name, Items: p.Carry, denies: p.DeniesPath}
	if len(d.Items) > 0 {
		d.Package = packageFolder(command, m.NpmCache())
	}
	return d
}

// Pair is one item's two places on the host. Original is "" if the server would have nowhere to find it.
type Pair struct{ Original, Copy string }

// record holds a digest of each file as it was when both sides last agreed, by its path in the private home.
type record struct {
	Format int               `toml:"format"`
	Files  map[string]string `toml:"files"`
}

func (d UserData) recordPath() string { return d.State.Path("carried", d.Name+".toml") }

// Copied is what In has done.
type Copied struct {
	Items    []Pair
	Clashes  []Pair   // both sides have changed, so the copy is kept
	Withheld []string // originals that only their name gives to the server, and that may hold a credential
	Logins   []string // such originals that were copied
	Taken    []Pair   // copies of logins that are now denied, and where they were moved
}

// In copies the originals that are new or have changed.
func (d UserData) In(ctx context.Context) (done Copied, err error) {
	denied := func(f file) bool { return d.denies != nil && d.denies(files.Resolve(f.originalPath)) }
	secret := func(f file) bool { return owndata.Secret(f.rest, f.original) }
	linked := func(f file) bool {
		return files.Resolve(f.originalPath) != filepath.Join(files.Resolve(d.State.Home), f.name)
	}
	backup := d.backupFolder()
	err = d.visit(ctx, func(g group) error {
		// With a whole item goes what the server has added, such as a refreshed token. What it stores after that is its own.
		if g.logins && g.has(denied) && (g.files[0].agreed != "" || g.given && d.denies(files.Resolve(g.item.Original))) {
			return g.withdraw(backup, &done)
		}
		if g.files[0].original == nil || !g.has(file.originalChanged) || g.has(denied) {
			return nil
		}
		if g.byName && (g.has(linked) || g.has(secret) && (!g.logins || !d.WithLogins)) {
			done.Withheld = append(done.Withheld, g.files[0].originalPath)
			return nil
		}
		switch err := g.readCopies(); {
		case err != nil && !errors.Is(err, errTooLarge):
			return err
		case err != nil, g.newer():
			done.Clashes = appendPair(done.Clashes, g.item)
			return nil
		}
		for _, f := range g.files {
			if f.differs() {
				if err := writeInside(g.home, f.name, f.original); err != nil {
					return err
				}
				if done.Items = appendPair(done.Items, g.item); g.byName && secret(f) {
					done.Logins = append(done.Logins, f.originalPath)
				}
			}
			g.agreed[f.name] = digest(f.original)
		}
		return nil
	})
	return done, err
}

// withdraw moves a group of a login's copy to a folder of backups.
func (g group) withdraw(backup string, done *Copied) error {
	if err := g.readCopies(); err != nil && !errors.Is(err, errTooLarge) {
		return err
	}
	for _, f := range g.files {
		if delete(g.agreed, f.name); f.copy == nil {
			continue
		}
		if err := atomicfile.Write(filepath.Join(backup, filepath.FromSlash(f.name)), f.copy); err != nil {
			return err
		}
		if err := writeInside(g.home, f.name, nil); err != nil {
			return err
		}
		done.Taken = appendPair(done.Taken, Pair{g.item.Original, backup})
	}
	return nil
}

func (d UserData) backupFolder() string {
	return d.State.Path("backups", "data", d.Name+"-"+time.Now().UTC().Format("20060102-150405.000"))
}

// Newer returns the items in which the server has stored something that the original lacks.
func (d UserData) Newer(ctx context.Context) (newer []Pair, err error) {
	if !peek.Exists(d.recordPath()) { // nothing was ever copied in
		return nil, nil
	}
	err = d.visit(ctx, func(g group) error {
		err := g.readCopies()
		if g.newer() {
			newer = appendPair(newer, g.item)
		}
		return err
	})
	return newer, err
}

// Back copies what is newer over the originals, each of which it first saves under backup.
func (d UserData) Back(ctx context.Context) (copied []Pair, backup string, err error) {
	folder := d.backupFolder()
	err = d.visit(ctx, func(g group) error {
		if err := g.readCopies(); err != nil || !g.newer() || g.item.Original == "" {
			return err
		}
		for _, f := range g.files {
			if !peek.Exists(f.originalPath) {
				continue
			}
			if f.original == nil {
				return fmt.Errorf("%s cannot be backed up, so it is not replaced", f.originalPath)
			}
			if err := atomicfile.Write(filepath.Join(folder, filepath.FromSlash(f.name)), f.original); err != nil {
				return err
			}
			backup = folder
		}
		for _, f := range g.files {
			if err := writeOutside(f.originalPath, f.copy); err != nil {
				return err
			}
			g.agreed[f.name] = digest(f.copy)
		}
		copied = appendPair(copied, g.item)
		return nil
	})
	return copied, backup, err
}

// visit shows each group of each item to do, under a lock.
func (d UserData) visit(ctx context.Context, do func(group) error) error {
	if len(d.Items) == 0 {
		return nil
	}
	unlock, err := d.State.Lock(ctx, "carry")
	if err != nil {
		return err
	}
	defer unlock()
	rec := record{Format: format, Files: map[string]string{}}
	err = state.ReadTOML(d.recordPath(), format, &rec)
	first := errors.Is(err, fs.ErrNotExist)
	if err != nil && !first {
		return err
	}
	before := maps.Clone(rec.Files)
	dir, err := d.State.Mkdir("homes", d.Name)
	if err != nil {
		return err
	}
	// The server writes this folder, so no link in it may lead out.
	home, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer home.Close()
	for _, item := range d.Items {
		pair := Pair{d.original(item), filepath.Join(dir, filepath.FromSlash(item.To))}
		g := group{item: pair, home: home, byName: item.ByName, logins: item.Logins, agreed: rec.Files}
		for name := range rec.Files {
			g.given = g.given || name == item.To || strings.HasPrefix(name, item.To+"/")
		}
		for left := members(home, item, pair.Original); len(left) > 0; {
			if left, err = g.take(item.To, left); err == nil {
				err = do(g)
			}
			if err != nil {
				return hint.With(fmt.Errorf("copying the data of %s: %w", d.Name, err),
					"correct that, or remove the [[carry]] table from %s", policy.Path(d.State, d.Name))
			}
		}
	}
	if !first && maps.Equal(rec.Files, before) {
		return nil // as at most starts, which need not wait for the disk
	}
	return state.WriteTOML(d.recordPath(), rec)
}

func appendPair(pairs []Pair, p Pair) []Pair {
	if len(pairs) > 0 && pairs[len(pairs)-1] == p {
		return pairs
	}
	return append(pairs, p)
}
