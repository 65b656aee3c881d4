// Package trial takes back what trying a server has stored under its policy's name.
package trial

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// Trial remembers how things were under one name.
type Trial struct {
	path          string
	before, tried []byte // the policy; before is nil if there was none
	absent        []string
}

// Begin must be called before the policy is stored, and Stored after that.
func Begin(dir state.Dir, name string) *Trial {
	t := &Trial{path: policy.Path(dir, name)}
	t.before, _ = os.ReadFile(t.path) // the planner has refused one that cannot be read
	// The log stays, since it says why the server failed.
	all := []string{"homes/" + name, "output/" + name, "carried/" + name + ".toml", "pins/" + name + ".json", "access/" + name + ".json", "cache/answers/" + name, "cache/seen/" + name}
	for _, path := range all {
		t.absent = append(t.absent, dir.Path(filepath.FromSlash(path)))
	}
	t.absent = slices.DeleteFunc(t.absent, func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	})
	return t
}

// Stored notes the policy that is being tried.
func (t *Trial) Stored() { t.tried, _ = os.ReadFile(t.path) }

// New reports whether the name had no policy before.
func (t *Trial) New() bool { return t.before == nil }

// Discard removes a new policy with its server's data, and gives an older one its content back, unless the user has
// changed it meanwhile.
func (t *Trial) Discard() error {
	if t.New() {
		for _, path := range append(t.absent, t.path) {
			wipe.Folder(path)
		}
		return nil
	}
	if now, _ := os.ReadFile(t.path); bytes.Equal(now, t.tried) && !bytes.Equal(now, t.before) {
		return atomicfile.Write(t.path, t.before)
	}
	return nil
}
