package guard

import (
	"os"

	"github.com/gofrs/flock"

	"mcp-sandbox/internal/state"
)

// Running reports whether a guard or a tray is watching for this user.
func Running(dir state.Dir) bool {
	probe := flock.New(dir.Path("locks", "guard"), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && err == nil
}
