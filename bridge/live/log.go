package live

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/state"
)

const (
	// logLimit is the size at which a log becomes the older one, of which one is kept.
	logLimit  = 1 << 20
	olderExt  = ".1"
	logHeader = "# mcp-sandbox log, format 1\n"
)

// LogPath returns the current log of the server called name. It need not exist.
func LogPath(dir state.Dir, name string) string {
	if launch.CheckName(name) != nil {
		name = launch.SafeName(name)
	}
	return dir.Path("logs", name+".log")
}

// AppendLog adds whole lines to a server's log. Several bridges may share one, so it is not kept open.
func AppendLog(dir state.Dir, name string, lines []byte) error {
	path := LogPath(dir, name)
	f, err := openLog(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := dir.Mkdir("logs"); err != nil {
			return err
		}
		f, err = openLog(path)
	}
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		if info.Size() == 0 {
			lines = append([]byte(logHeader), lines...)
		}
		_, err = f.Write(lines)
	}
	if err := errors.Join(err, f.Close()); err != nil || info.Size()+int64(len(lines)) < logLimit {
		return err
	}
	return rotate(path)
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func rotate(path string) error {
	lock := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+lockExt))
	defer lock.Close()
	if mine, err := lock.TryLock(); !mine {
		return err
	}
	// Another bridge may just have done it, and a second time would lose the older log.
	if info, err := os.Stat(path); err != nil || info.Size() < logLimit {
		return nil
	}
	if err := retryIfShared(func() error { return os.Rename(path, path+olderExt) }); err != nil {
		return fmt.Errorf("rotating the log: %w", err)
	}
	return nil
}
