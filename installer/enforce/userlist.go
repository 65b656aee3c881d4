package enforce

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/plain"
)

// userList is how a client's list is written in the user's settings.
type userList struct {
	files  func(clients.System) []string
	keys   []string
	strict bool // the client passes over a file that has comments or trailing commas
	marker *document.Value
	// anyRemote allows every remote server, in a list that can say so.
	anyRemote *document.Value
	// item returns what allows s, or nil.
	item   func(s Server, in itemContext) *document.Value
	admits func(items []*document.Value, s Server) bool
}

type itemContext struct {
	settings *document.Value
	all      []Server
	narrowed bool
	theirs   []*document.Value
}

// forbids reports whether the list that the user had before allows the server neither with a sandbox nor without.
func (u *userList) forbids(l *keptList, settings *document.Value, s Server) bool {
	theirs := slices.DeleteFunc(slices.Clone(settings.Get(u.keys...).Children()), l.has)
	return l.Narrowed && !u.admits(theirs, s.own()) && !u.admits(theirs, s)
}

// listed reports whether settings with these bytes allow the server.
func (u *userList) listed(raw []byte, s Server) bool {
	doc, err := document.Parse(raw, document.JSON)
	return err == nil && u.admits(doc.Root.Get(u.keys...).Children(), s)
}

// settingsFiles returns those of the clients' configs that end in suffix.
func settingsFiles(s clients.System, suffix string) []string {
	paths := slices.DeleteFunc(clients.UserPaths(s), func(path string) bool { return !strings.HasSuffix(filepath.ToSlash(path), suffix) })
	return slices.Compact(paths)
}

// settings reads a file of the client's. One that is missing is empty.
func (j *job) settings(path string) (*clients.File, *document.Value, error) {
	file := clients.ReadOrEmpty(j.System, path, j.client)
	if file.Err != nil {
		return nil, nil, file.Err
	}
	syntax := document.JSON
	if filepath.Ext(path) == ".toml" {
		syntax = document.TOML
	}
	doc, err := document.Parse(file.Raw, syntax)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%s:%w", path, err)
	case strings.HasPrefix(doc.Encoding(), "UTF-16"):
		err = hint.With(fmt.Errorf("%s:1: it is saved as %s, which %s does not read", path, doc.Encoding(), j.client.Name), "save it as UTF-8")
	case doc.Relaxed && j.user != nil && j.user.strict:
		err = hint.With(fmt.Errorf("%s:1: it has comments or trailing commas, so %s ignores all of it", path, j.client.Name), "remove those")
	}
	return file, doc.Root, err
}

// adopt returns the record to start with for a file. If ours was lost, the marker and all after it count as added.
func (j *job) adopt(path string) *keptList {
	l := &keptList{Path: path, Items: map[string]string{}, Made: j.Made[path]}
	_, root, _ := j.settings(path)
	list := root.Get(j.user.keys...)
	first := slices.IndexFunc(list.Children(), allowlist.IsMarker)
	if l.Narrowed = list != nil && first != 0; first >= 0 {
		for _, item := range list.Children()[first:] {
			l.Items[digest(item)] = ""
		}
	}
	if first == 0 {
		l.Made.Tables = append(slices.Clone(l.Made.Tables), j.user.keys)
	}
	return l
}

// change is what a file and its record are to become.
type change struct {
	file *clients.File
	raw  []byte
	same bool
	made clients.Made
	// items are ours afterwards. withheld says why one that should be among them is not.
	items    map[string]string
	withheld error
}

// plan works out the list that is in step, or with on false, the file without our items.
func (j *job) plan(l *keptList, on bool) (change, error) {
	file, root, err := j.settings(l.Path)
	if file == nil || on && err != nil {
		return change{}, err
	}
	keys, list := j.user.keys, root.Get(j.user.keys...)
	if on && list != nil && list.Kind() != document.Array {
		return change{}, hint.With(fmt.Errorf("%s: %s is not a list", l.Path, strings.Join(keys, ".")), "correct or remove it")
	}
	c := change{file: file, items: map[string]string{}, made: l.Made}
	var amendments []clients.Amendment
	if on && list == nil { // empty at first, so that each item gets a line
		amendments = append(amendments, clients.Amendment{Keys: keys[:len(keys)-1], Value: document.NewList(keys[len(keys)-1])})
	}
	if on {
		for _, item := range j.items(l, root, &c) {
			if !has(list.Children(), item) {
				amendments = append(amendments, clients.Amendment{Keys: keys, Value: item})
			} else if !l.has(item) {
				delete(c.items, digest(item)) // the user's own
			}
		}
	}
	for i, item := range slices.Backward(list.Children()) {
		if _, stays := c.items[digest(item)]; stays || !l.has(item) {
			continue
		}
		if from := l.Items[digest(item)]; on && j.unseen(from) {
			c.items[digest(item)] = from
			continue
		}
		amendments = append(amendments, clients.Amendment{Keys: keys, Value: document.NewTable(strconv.Itoa(i)), Remove: true})
	}
	if c.same = len(amendments) == 0; c.same {
		return c, nil
	}
	if err := configfile.CheckWritable(l.Path); err != nil {
		return c, err
	}
	if c.raw, c.made, err = file.Amend(amendments, l.Made); on && list == nil {
		c.made.Tables = append(c.made.Tables, keys)
	}
	return c, err
}

// items returns what the list needs from us, and notes each in c.
func (j *job) items(l *keptList, settings *document.Value, c *change) (items []*document.Value) {
	add := func(item *document.Value, from string) {
		if _, has := c.items[digest(item)]; !has {
			items, c.items[digest(item)] = append(items, item), from
		}
	}
	if add(j.user.marker, ""); j.user.anyRemote != nil && !l.Narrowed {
		add(j.user.anyRemote, "")
	}
	now := settings.Get(j.user.keys...).Children()
	in := itemContext{settings: settings, narrowed: l.Narrowed, theirs: slices.DeleteFunc(slices.Clone(now), l.has)}
	in.all = j.wanted(func(s Server) bool { return j.user.admits(now, filled(s, settings)) })
	for _, s := range in.all {
		item := j.user.item(s, in)
		if item == nil || j.user.forbids(l, settings, s) {
			continue
		}
		if err := exposes(l.Path, s); err != nil && item.Get("serverCommand") != nil && !l.has(item) {
			c.withheld = err
			continue
		}
		add(item, s.From)
	}
	return items
}

// exposes says why the server's command must not be copied to the file at path, or returns nil.
func exposes(path string, s Server) error {
	const copies = "the rule for %s would copy what may be a secret in its args to %s, which %s"
	switch {
	case !s.hasSecret() || path == s.From:
	case configfile.LooksSynced(path):
		return hint.With(fmt.Errorf(copies, s.Name, path, "seems to reach other machines"), "move the secret to the entry's env")
	case s.From == "" || configfile.MoreReadable(path, s.From):
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o044 != 0 {
			return hint.With(fmt.Errorf(copies, s.Name, path, "more users can read"), "chmod go-r %s", plain.Word(path))
		}
	}
	return nil
}

// write carries out plan, again if the client saves the file meanwhile.
func (j *job) write(l *keptList, on bool) (err error) {
	for range 3 {
		if err = j.writeOnce(l, on); !errors.Is(err, configfile.ErrChanged) {
			break
		}
	}
	return err
}

func (j *job) writeOnce(l *keptList, on bool) error {
	c, err := j.plan(l, on)
	if err != nil {
		return err
	}
	if !c.same {
		if on { // recorded first, so that no item of ours is ever taken for the user's
			for dir := filepath.Dir(l.Path); !peek.Exists(dir); dir = filepath.Dir(dir) {
				l.Folders = append(l.Folders, dir)
			}
			both := maps.Clone(c.items)
			maps.Copy(both, l.Items)
			l.Items, l.Made = both, c.made
			if err := j.record.save(); err != nil {
				return err
			}
		}
		if err := configfile.Put(c.file, c.raw, func() error { return j.BackUp(c.file) }); err != nil {
			return fmt.Errorf("%s:1: %w", l.Path, err)
		}
	}
	if l.Items = c.items; on {
		return j.record.save()
	}
	if made, overridden := j.Made[l.Path]; overridden {
		j.Made[l.Path] = clients.Made{File: made.File || c.made.File, Top: made.Top || c.made.Top, Tables: slices.Concat(c.made.Tables, made.Tables)}
	}
	for _, dir := range l.Folders {
		_ = os.Remove(dir) // only if it is empty
	}
	return nil
}
