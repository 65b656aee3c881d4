package local

import (
	"os"
	"path/filepath"
	"time"

	"mcp-sandbox/internal/wipe"
)

// tempKeptFor is how long a client has to open what a server left in its temporary folder.
const tempKeptFor = 3 * 24 * time.Hour

// makeTemp makes a sandbox's temporary folder, if it has one on the host.
func makeTemp(folder string) error {
	if folder == "" {
		return nil
	}
	return os.MkdirAll(folder, 0o700)
}

// TidyTemp removes a temporary folder if it is empty, and those of other sandboxes that are old.
func TidyTemp(folder string) {
	if folder == "" {
		return
	}
	_ = os.Remove(folder)
	others, _ := os.ReadDir(filepath.Dir(folder))
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > tempKeptFor && other.Name() != filepath.Base(folder) {
			wipe.Folder(filepath.Join(filepath.Dir(folder), other.Name()))
		}
	}
}
