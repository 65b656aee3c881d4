package enforce

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const recordFormat = 1

// record has the clients for which enforce is on.
type record struct {
	Format  int                    `toml:"format"`
	Clients map[string]*keptClient `toml:"clients"`

	path string
}

type keptClient struct {
	Lists []*keptList `toml:"list,omitempty"`
}

// keptList is what was added to one of the user's files.
type keptList struct {
	Path string `toml:"path"`
	// Narrowed says that the user had a list there already, beyond which nothing is allowed.
	Narrowed bool `toml:"narrowed,omitempty"`
	// Items has, by the digest of each item that is ours, the config that it was added for.
	Items   map[string]string `toml:"items,omitempty"`
	Made    clients.Made      `toml:"made,omitempty"`
	Folders []string          `toml:"folders,omitempty"` // those that were made for the file, innermost first
}

func (r *record) lists(client string) []*keptList {
	if kept := r.Clients[client]; kept != nil {
		return kept.Lists
	}
	return nil
}

func hasList(lists []*keptList, path string) bool {
	return slices.ContainsFunc(lists, func(l *keptList) bool { return l.Path == path })
}

func (l *keptList) has(item *document.Value) bool {
	_, ours := l.Items[digest(item)]
	return ours
}

// digest stands for an item, which may hold a secret. It must not change: the record holds its results.
func digest(v *document.Value) string {
	parts := []string{v.Key, v.Text()}
	for _, child := range v.Children() {
		parts = append(parts, digest(child))
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func recordPath(dir state.Dir) string { return dir.Path("enforce", "lists.toml") }

func loadRecord(dir state.Dir) (*record, error) {
	rec := &record{Clients: map[string]*keptClient{}, path: recordPath(dir)}
	if err := state.ReadTOML(rec.path, recordFormat, rec); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Default(err, "delete that file, and then: mcp-sandbox enforce on")
	}
	return rec, nil
}

func (r *record) save() error {
	if len(r.Clients) == 0 {
		return removeIfThere(r.path)
	}
	r.Format = recordFormat
	return hint.With(state.WriteTOML(r.path, r), "make sure that its folder is writable and its disk has room")
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
