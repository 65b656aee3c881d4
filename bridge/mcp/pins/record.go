package pins

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

const (
	format = 1

	// These bound what a server can make the bridge store.
	mostTools, mostBytes = 10_000, 16 << 20
	mostNamesakes        = 100

	// lockLimit is how long to wait for another process, which may have been stopped while it held the lock.
	lockLimit = 10 * time.Second
)

// record is all that is known of one server.
type record struct {
	Format  int    `json:"format"`
	Program string `json:"program"`
	// Listed says that a tool list has been seen, so that further tools are new.
	Listed bool `json:"listed"`
	// InProject says that one has been seen in an open project. sandbox-all starts a server in none.
	InProject    bool            `json:"in_project,omitempty"`
	Instructions *pin            `json:"instructions,omitempty"`
	Tools        map[string]*pin `json:"tools"`

	bytes, flagged int // of Tools, kept by count: the size of their definitions, and how many have changed
}

func newRecord(program string) *record {
	return &record{Format: format, Program: program, Tools: map[string]*pin{}}
}

// pin is one tool, or the instructions.
type pin struct {
	Accepted []definition `json:"accepted"`
	Former   definition   `json:"former,omitempty"`  // what the last approval replaced
	Changed  definition   `json:"changed,omitempty"` // what the server says now, if that is not accepted
	New      bool         `json:"new,omitempty"`     // the user has yet to see it
	Gone     bool         `json:"gone,omitempty"`    // an update has said that it is no longer listed
	// OfProject says that it first appeared in an open project, so an update, which has none, need not find it.
	OfProject bool `json:"of_project,omitempty"`
}

// see notes what the server says now, which is "" for an accepted definition, and reports whether that is news.
func (p *pin) see(def definition) bool {
	news := p.Changed != def
	p.Changed = def
	return news
}

// approve makes def the accepted definition. A server that goes back to the one before tells different clients
// different things, and then both are kept. So are the latest ones of a server that may say something else in each project.
func (p *pin) approve(def definition, byProject bool) {
	switch {
	case p.accepts(def, ""):
	case byProject:
		p.Accepted = append([]definition{def}, p.Accepted[:min(len(p.Accepted), mostNamesakes-1)]...)
	case def == p.Former:
		p.Accepted, p.Former = append(p.Accepted, def), ""
	case len(p.Accepted) == 0:
		p.Accepted = []definition{def}
	default:
		p.Accepted, p.Former = []definition{def}, p.Accepted[0]
	}
	p.New = false
	if p.Changed == def {
		p.Changed = ""
	}
}

func (p *pin) size() (n int) {
	if p == nil {
		return 0
	}
	for _, def := range p.Accepted {
		n += len(def)
	}
	return n + len(p.Former) + len(p.Changed)
}

func (r *record) size() int { return r.Instructions.size() + r.bytes }

// count adds a tool's pin to the sums, or with -1 takes it out before it is changed. So no page looks at all tools.
func (r *record) count(p *pin, sign int) {
	r.bytes += sign * p.size()
	if p != nil && p.Changed != "" {
		r.flagged += sign
	}
}

// Folder returns where the pins of all servers are kept.
func Folder(dir state.Dir) string { return dir.Path("pins") }

// file is where the record of one name is kept.
type file struct {
	dir  state.Dir
	name string
	read os.FileInfo // the version that was last read
}

func (f *file) path() string { return f.dir.Path("pins", f.name+".json") }

func (f *file) isAsRead(now os.FileInfo) bool {
	return peek.Unchanged(f.read, now)
}

// load returns the stored record, which is empty if there is none. It returns known if the file is as last read.
func (f *file) load(known *record) (*record, error) {
	now, err := os.Stat(f.path())
	switch {
	case errors.Is(err, fs.ErrNotExist) && known != nil && f.read == nil:
		return known, nil
	case errors.Is(err, fs.ErrNotExist):
		f.read = nil
		return newRecord(""), nil
	case err == nil && known != nil && f.isAsRead(now):
		return known, nil
	}
	var r record
	if err = state.ReadJSON(f.path(), format, &r, &r.Format); err == nil && !r.valid() {
		err = fmt.Errorf("%s: it is not a file of pins", f.path())
	}
	if err != nil {
		return nil, hint.Default(err, "remove that file, and the server's tools are pinned anew as they are then")
	}
	for _, p := range r.Tools {
		r.count(p, 1)
	}
	f.read = now
	return &r, nil
}

func (r *record) valid() bool {
	for _, p := range r.Tools {
		if p == nil || len(p.Accepted) == 0 {
			return false
		}
	}
	return r.Format == format && r.Tools != nil && (r.Instructions == nil || len(r.Instructions.Accepted) > 0)
}

func (f *file) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockLimit)
	defer cancel()
	return f.dir.Lock(ctx, "pins-"+f.name)
}

// save must be called under the lock.
func (f *file) save(r *record) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	if err == nil {
		err = atomicfile.Write(f.path(), data.Bytes())
	}
	if err == nil {
		f.read, err = os.Stat(f.path())
	}
	return err
}
