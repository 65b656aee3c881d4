package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// usersFolder has a file for each user of a store. No store's name starts with a dot, and no policy's with a dash.
const (
	usersFolder = ".users"
	unnamed     = "-"
)

// use says which store a server last ran from. The file's time says when.
type use struct {
	Format int    `toml:"format"`
	Store  string `toml:"store"`
}

func lockOf(dir state.Dir, folder string) (*flock.Flock, error) {
	locks, err := dir.Mkdir("locks")
	name, _, _ := strings.Cut(filepath.Base(folder), damaged) // its sandboxes hold the lock of the name that it had
	return flock.New(filepath.Join(locks, "use-"+nameOf(filepath.Join(filepath.Dir(folder), name)))), err
}

func nameOf(folder string) string {
	return filepath.Base(filepath.Dir(folder)) + "." + filepath.Base(folder)
}

// hold keeps Clean away from a store until its Release is called.
func (s Store) hold(ctx context.Context, p versions) (Installed, error) {
	ready := s.installed(p)
	lock, err := lockOf(s.State, ready.Dir)
	if err == nil {
		_, err = lock.TryRLockContext(ctx, 10*time.Millisecond)
	}
	if err != nil {
		return Installed{}, err
	}
	_ = os.Chtimes(lock.Path(), time.Now(), time.Now())
	ready.Release = func() { _ = lock.Close() }
	return ready, nil
}

func (s Store) noteUse(ready Installed) error {
	path := s.State.Path("store", usersFolder, cmp.Or(s.User, unnamed+digest(s.key(), s.Interpreter))+".toml")
	if err := state.WriteTOML(path, use{format, nameOf(ready.Dir)}); err != nil {
		return err
	}
	return os.Chtimes(path, time.Now(), time.Now())
}

// forgetAfter is how long a store is kept for a server that no config is known to launch.
const forgetAfter = 30 * 24 * time.Hour

// Cleaned is what Clean removed.
type Cleaned struct {
	Stores int
	Bytes  int64
}

// Clean removes the stores that no server runs from, and that none has for at least rest. wanted says which names
// keep theirs however long ago they ran. Locked versions stay, so a server that comes back gets the version that it had.
func Clean(dir state.Dir, wanted func(name string) bool, rest time.Duration) Cleaned {
	used := map[string]bool{}
	users, _ := os.ReadDir(dir.Path("store", usersFolder))
	for _, user := range users {
		path, name := dir.Path("store", usersFolder, user.Name()), strings.TrimSuffix(user.Name(), ".toml")
		var u use
		if state.ReadTOML(path, format, &u) == nil && (age(path) < forgetAfter || !strings.HasPrefix(name, unnamed) && wanted(name)) {
			used[u.Store] = true
		} else if age(path) >= forgetAfter {
			_ = os.Remove(path)
		}
	}
	var cleaned Cleaned
	for _, folder := range peek.Glob(dir.Path("store"), "[^.]*/*") {
		if info, err := os.Lstat(folder); err != nil || !info.IsDir() || used[nameOf(folder)] {
			continue
		}
		// An install takes far less than a day.
		if strings.HasPrefix(filepath.Base(folder), partial) && age(folder) < 24*time.Hour {
			continue
		}
		if size, ok := removeIdle(dir, folder, rest); ok {
			cleaned.Stores, cleaned.Bytes = cleaned.Stores+1, cleaned.Bytes+size
		}
	}
	return cleaned
}

// discard frees the name of a damaged store. If a sandbox may have it, it is left beside for Clean.
func discard(dir state.Dir, folder string) error {
	if _, removed := removeIdle(dir, folder, 0); removed {
		return nil
	}
	if err := os.Rename(folder, folder+damaged+rand.Text()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return hint.With(err, "stop the servers that use it, and delete %s", folder)
	}
	return nil
}

func removeIdle(dir state.Dir, folder string, rest time.Duration) (size int64, removed bool) {
	lock, err := lockOf(dir, folder)
	if err != nil || age(lock.Path()) < rest {
		return 0, false
	}
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		return 0, false
	}
	// A store is whole or absent, even if this is cut short.
	doomed := filepath.Join(filepath.Dir(folder), partial+"old-"+strings.TrimPrefix(filepath.Base(folder), partial+"old-"))
	if folder != doomed && os.Rename(folder, doomed) != nil {
		return 0, false
	}
	_ = filepath.WalkDir(doomed, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	wipe.Folder(doomed)
	return size, true
}

// age is endless for what is not there.
func age(path string) time.Duration {
	info, err := os.Stat(path)
	if err != nil {
		return time.Since(time.Time{})
	}
	return max(0, time.Since(info.ModTime()))
}
