package store

import (
	"cmp"
	"io/fs"
	"os"
	"strings"

	"mcp-sandbox/internal/peek"
)

// draftSuffix follows the name of a store that is being filled, for the draft of its project.
const draftSuffix = "-project"

// relocate readies the Python environment in dir for its move to final. uv writes absolute paths into it, and on a backend
// without mounts those are dir's own, and the draft's. A sandbox has written it, so no link is followed out of dir.
func (s Store) relocate(dir, final string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	dir = peek.Resolved(dir)
	moves := []string{dir, final}
	if project := s.Source.Project; project != nil {
		moves = append([]string{dir + draftSuffix, project.Root}, moves...)
	}
	respell := strings.NewReplacer(moves...).Replace
	for _, pattern := range []string{"python/*", "venv/pyvenv.cfg", "venv/bin/*", "venv/lib/*/site-packages/*.pth", "venv/lib/*/site-packages/_*editable*.py"} {
		names, _ := fs.Glob(root.FS(), pattern)
		for _, name := range names {
			if target, notLink := root.Readlink(name); notLink == nil {
				if moved := respell(target); moved != target {
					err = cmp.Or(err, root.Remove(name), root.Symlink(moved, name))
				}
			} else if data, _ := readSmall(root, name); strings.Contains(string(data), dir) && !strings.Contains(string(data), "\x00") {
				err = cmp.Or(err, root.WriteFile(name, []byte(respell(string(data))), 0o600))
			}
		}
	}
	return err
}
