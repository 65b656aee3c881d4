package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/hint"
)

const maxSize = 32 << 20

// Scope says whom a file belongs to.
type Scope string

// The scopes.
const (
	User      Scope = "user"
	Project   Scope = "project"
	Managed   Scope = "system"
	Extension Scope = "extension"
	Plugin    Scope = "plugin"
	// Unknown is a file that the user named, which no client is known to read and which lies in no project.
	Unknown Scope = "unknown"
)

// Rewritable reports whether files of the scope are the user's to change.
func (s Scope) Rewritable() bool { return s == User || s == Project }

// Source says where a config is.
type Source struct {
	Client  *Client
	Path    string
	Scope   Scope
	Project string // the project's folder, for that scope
	// Guessed says that no client is known to read the file, so Client is only the one that it is read like.
	Guessed bool
}

// syntax is the client's, but that a client of YAML has JSON files too.
func (s Source) syntax() document.Syntax {
	if s.Client.syntax == document.YAML && filepath.Ext(s.Path) == ".json" {
		return document.JSON
	}
	return s.Client.syntax
}

// File is a config as it was read.
type File struct {
	Source
	Raw     []byte
	Entries []*Entry
	// Overrides counts those that it has besides, which are listed as their originals.
	Overrides int
	Warnings  []string
	// Err says why the file could not be read, as "path:line: cause" with a hint.
	Err error

	doc    *document.Doc
	system System
}

// Readers names the clients that must be restarted when the file changes.
func (f *File) Readers() []string {
	if f.Guessed {
		return []string{"the client that reads " + f.Path}
	}
	names := []string{f.Client.Name}
	for _, c := range All() {
		if c.ID != f.Client.ID && f.system.Getenv != nil && c.hasUserFile(f.system, f.Path) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Unchanged reports whether the file on disk still has the bytes that were read.
func (f *File) Unchanged() bool {
	now, err := readBounded(f.Path)
	return err == nil && bytes.Equal(now, f.Raw)
}

func (f *finder) read(source Source) *File {
	file := &File{Source: source, system: f.System}
	c := source.Client
	if !file.load(source.syntax()) {
		return file
	}
	tables := file.tables()
	for _, t := range tables {
		f.entries(file, t)
	}
	if c.finish != nil {
		c.finish(f, file)
	}
	for _, keys := range c.misplacedTables() {
		if v := file.root().Get(keys...); len(v.Children()) > 0 && tables[0].only == "" && !slices.ContainsFunc(tables, func(t table) bool { return slices.Equal(keys, t.keys) }) {
			file.warn(v, "%s ignores the servers under %q; it reads %q", c.Name, strings.Join(keys, "."), strings.Join(tables[0].keys, "."))
		}
	}
	if encoding := file.doc.Encoding(); encoding != "" && (!c.bom || !strings.HasPrefix(encoding, "UTF-8")) {
		file.warn(file.root(), "saved as %s, which %s may not read; plain UTF-8 is safe", encoding, c.Name)
	}
	if c.strict && file.doc.Relaxed {
		file.warn(file.root(), "has comments or trailing commas, which %s does not accept", c.Name)
	}
	return file
}

// load reads and parses the file, or sets Err.
func (f *File) load(syntax document.Syntax) bool {
	if d := f.system.draft(f.Path); d != nil {
		f.Raw = d.Raw
		return f.parse(syntax)
	}
	var err error
	if f.Raw, err = readBounded(f.Path); err != nil {
		f.Err = hint.With(fmt.Errorf("%s:1: %w", f.Path, cause(err)), "make it a readable config file, or move it away")
		return false
	}
	return f.parse(syntax)
}

func (f *File) parse(syntax document.Syntax) bool {
	var err error
	if f.doc, err = document.Parse(f.Raw, syntax); err != nil {
		f.Err = hint.With(fmt.Errorf("%s:%w", f.Path, err), "correct that line; the file was left as it is")
	}
	return err == nil
}

func (f *File) root() *document.Value {
	if f.doc == nil {
		return nil
	}
	return f.doc.Root
}

func (f *File) at(v *document.Value, format string, args ...any) string {
	return fmt.Sprintf("%s:%d: ", f.Path, f.doc.Line(v)) + fmt.Sprintf(format, args...)
}

func (f *File) warn(v *document.Value, format string, args ...any) {
	f.Warnings = append(f.Warnings, f.at(v, format, args...))
}

func readBounded(path string) ([]byte, error) {
	tooLarge := fmt.Errorf("larger than %d MiB", maxSize>>20)
	// Opening a pipe would wait for a writer, so look first.
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > maxSize:
		return nil, tooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if len(raw) > maxSize {
		return nil, tooLarge
	}
	return raw, err
}

// cause drops the operation and path that the os package puts before an error.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Lock is how a client keeps others from writing a file while it does. Each kind is a folder beside the file, with
// ".lock" added to its name, that counts as abandoned once it has not been touched for ten seconds.
type Lock int

// The kinds of lock.
const (
	NoLock Lock = iota
	// EmptyFolder is taken by making the folder. It must stay empty, or the client could not clear it away.
	EmptyFolder
	// MarkedFolder is taken by renaming a folder that holds a file, since a rename replaces one that is empty.
	MarkedFolder
)

// Lock returns the kind of lock that the file's client takes.
func (f *File) Lock() Lock {
	if f.Client.lock == nil {
		return NoLock
	}
	return f.Client.lock(f)
}

// CatchUp takes in what has been written to the file since it was read, so that a rewrite keeps it. It does nothing
// if the servers have changed too, since edits that were planned for them no longer hold.
func (f *File) CatchUp() {
	now := &File{Source: f.Source}
	if !f.Unchanged() && now.load(f.syntax()) && sameServers(f, now) {
		f.Raw, f.doc = now.Raw, now.doc
	}
}
