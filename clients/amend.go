package clients

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/hint"
)

// Amendment adds a whole value to a config, such as an entry, or takes one out.
type Amendment struct {
	Keys []string // those that lead to its table or list
	// Value has no key if it is an item of a list. To remove a table's value, its key is enough.
	Value  *document.Value
	Remove bool
}

// Made is what adding to a config had to make. Each part goes again once it is empty.
type Made struct {
	File   bool       `toml:"file,omitempty"`
	Top    bool       `toml:"top,omitempty"` // the outermost braces
	Tables [][]string `toml:"tables,omitempty"`
}

// ReadOrEmpty is Read for a file that may have to be made. Raw is nil if there is none.
func ReadOrEmpty(s System, path string, c *Client) *File {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return Read(s, path, c)
	}
	file := &File{Source: c.inProject(s, path, "")}
	file.parse(file.syntax())
	return file
}

// UserFiles returns the user's configs that the client reads under a fixed name, whether they exist or not.
func (c *Client) UserFiles(s System) (paths []string) {
	for _, p := range c.userFiles(s) {
		if !strings.Contains(p.pattern, "*") {
			paths = append(paths, p.paths(nil)...)
		}
	}
	return paths
}

// Named tells whom a file belongs to that the user says is the client's.
func (c *Client) Named(s System, path string) Source { return c.source(s, path, named) }

// Layout is how a file has its entries.
type Layout struct {
	Table        []string // the keys that lead to them
	ByName       bool     // that is a table with a key for each
	Program, Env string   // an entry's keys
	OneList      bool     // the program's key holds the arguments too
	Splits       bool     // a command without args is a command line
	Cwd, EnvFile bool     // the client obeys those keys
}

// Layout returns that of the file's main list of servers.
func (f *File) Layout() Layout {
	t := f.tables()[0]
	form := cmp.Or(t.form, &f.Client.form)
	return Layout{
		Table: t.keys, ByName: !t.list && t.only == "", Program: cmp.Or(form.program, "command"), Env: cmp.Or(form.env, "env"),
		OneList: form.oneList, Splits: f.Client.splits, Cwd: !form.noCwd, EnvFile: form.envFile,
	}
}

// Amend returns the file's bytes with the amendments made and proven, and what has been made in it by then. The bytes
// are nil if the file is to be deleted. Taking out all that was added gives the old bytes back.
func (f *File) Amend(amendments []Amendment, made Made) ([]byte, Made, error) {
	if f.Err != nil {
		return nil, made, f.Err
	}
	doc, err := f.doc, error(nil)
	made.File, made.Tables = made.File || f.Raw == nil, slices.Clone(made.Tables)
	for _, a := range amendments {
		if doc, err = a.apply(doc, &made); err != nil {
			break
		}
	}
	if err == nil {
		doc, err = made.prune(doc)
	}
	if located, ok := err.(*document.Error); ok { //nolint:errorlint // a wrapped one is a line of the result, not of the file
		return nil, made, hint.With(fmt.Errorf("%s:%w", f.Path, located), "correct that; the file was left as it is")
	} else if err != nil {
		return nil, made, hint.With(fmt.Errorf("%s:1: %w", f.Path, err), "the file was left as it is; please report this")
	}
	if made.File && len(doc.Bytes()) == 0 {
		return nil, Made{}, nil
	}
	return append([]byte{}, doc.Bytes()...), made, nil
}

func (a Amendment) apply(doc *document.Doc, made *Made) (*document.Doc, error) {
	switch {
	case a.Remove && a.Value.Key == "":
		return doc.RemoveItem(a.Keys, a.Value.Text())
	case a.Remove:
		return doc.Remove(append(slices.Clip(a.Keys), a.Value.Key)...)
	}
	made.Top = made.Top || doc.Blank()
	for i := range a.Keys {
		if keys := a.Keys[:i+1]; doc.Root.Get(keys...) == nil {
			made.Tables = append(made.Tables, keys)
		}
	}
	return doc.Add(a.Keys, a.Value)
}

// prune removes what was made and is empty, innermost first, and forgets it.
func (m *Made) prune(doc *document.Doc) (_ *document.Doc, err error) {
	for i, keys := range slices.Backward(m.Tables) {
		if v := doc.Root.Get(keys...); len(v.Children()) > 0 {
			continue
		} else if v.Kind() >= document.Array {
			if doc, err = doc.Remove(keys...); err != nil {
				return nil, err
			}
		}
		m.Tables = slices.Delete(m.Tables, i, i+1)
	}
	// opencode and Kilo add this key to any config that they read.
	if m.Top && len(doc.Root.Children()) == 1 && doc.Root.Get("$schema") != nil {
		if doc, err = doc.Remove("$schema"); err != nil {
			return nil, err
		}
	}
	if m.Top && len(doc.Root.Children()) == 0 {
		m.Top = false
		return doc.Remove()
	}
	return doc, nil
}

// Unreadable reports whether there is a file at path that does not parse as one of the client's.
func (c *Client) Unreadable(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && glance(path, c.syntax) == nil
}
