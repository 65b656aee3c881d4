package driver

import (
	"os"
	"path/filepath"
	"strings"

	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// scratchFolder holds the folders that are thrown away with their sandboxes.
const scratchFolder = "scratch"

// MakeScratch returns a new private folder for the launch with that id. Should the launch not remove it, a sweep does.
func MakeScratch(dir state.Dir, id string) (string, error) {
	parent, err := dir.Mkdir(scratchFolder)
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(parent, id+".")
	if err != nil {
		return "", err
	}
	return peek.Real(folder)
}

// SweepScratch removes the folders of every launch whose id keep does not accept.
func SweepScratch(dir state.Dir, keep func(id string) bool) {
	folders, _ := os.ReadDir(dir.Path(scratchFolder))
	for _, folder := range folders {
		if !keep(strings.TrimSuffix(folder.Name(), filepath.Ext(folder.Name()))) {
			wipe.Folder(dir.Path(scratchFolder, folder.Name()))
		}
	}
}
