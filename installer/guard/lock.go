package guard

import (
	"errors"
	"os"

	"github.com/gofrs/flock"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// ErrRunning says that this user has a guard already.
var ErrRunning = errors.New("a guard or a tray is running already")

func lockPath(dir state.Dir) string { return dir.Path("locks", "guard") }

// takeLock makes this process the user's one guard, until the lock is closed.
func takeLock(dir state.Dir) (*flock.Flock, error) {
	if _, err := dir.Mkdir("locks"); err != nil {
		return nil, err
	}
	lock := flock.New(lockPath(dir))
	switch got, err := lock.TryLock(); {
	case err != nil:
		return nil, hint.With(err, "make %s writable", dir.Root)
	case !got:
		return nil, hint.With(ErrRunning, "quit that one first; the tray has a guard of its own")
	}
	return lock, nil
}

// Running reports whether a guard or a tray is watching for this user.
func Running(dir state.Dir) bool {
	probe := flock.New(lockPath(dir), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && err == nil
}
