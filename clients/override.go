package clients

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
)

// One of these is among the arguments of each override. Its value is the override's mark.
const (
	overrideFlag = "--overrides"
	pluginFlag   = "--plugin"
)

// Override is an entry in the user's config that a client starts in place of another file's, the original.
type Override struct {
	// Path, Table and Name are where it is, or would be. The file need not exist.
	Path  string
	Table []string
	Name  string
	// InProject says that Path lies in the project, where git must ignore it.
	InProject bool
	// Withheld says why there must be none now.
	Withheld string
	// Gap says why the original may run all the same.
	Gap string
	// Caveat is a doubt that nothing can settle, such as whether another client that would start the original has opened the project.
	Caveat string
	// Note is for the user, when it is added.
	Note string

	// A search fills in the rest.

	Original *Entry
	// Mark is the original's file, "#", and a digest of the original as it is now. For a plugin's server, which is read
	// anew at each start, it is the plugin's id.
	Mark string
	// Entry is the override, if there is one. Stale says that it was made from another original.
	Entry *Entry
	Stale bool
	// Shared says that it was made for the same entry in another checkout of the repository.
	Shared bool
	// Incomplete says that what keeps the client from the original is missing, so that both may run.
	Incomplete bool
	// Displaces are the other entries that the client does not start while the override is there.
	Displaces []Namesake

	file     *File  // the original's
	off      string // the name that it needs switched off, if any
	replaced bool   // the user's own server is in its place
}

// Namesake is an entry with an original's name.
type Namesake struct {
	File  *File
	Entry *Entry
}

// Overridden reports whether the entry has an override.
func (e *Entry) Overridden() bool { return e.Override != nil && e.Override.Entry != nil }

// Twin reports whether one override can stand for both originals.
func (o *Override) Twin(other *Override) bool {
	return other != nil && slices.Equal(o.Table, other.Table) && o.Name == other.Name && digestIn(o.Mark) == digestIn(other.Mark)
}

func digestIn(mark string) string { return mark[len(MarkedFile(mark)):] }

// Mark returns the mark that an entry was written with, or "" if it is no override.
func (e *Entry) Mark() string {
	if slices.Equal(e.Command, []string{switchCommand}) {
		return "#"
	}
	return cmp.Or(e.ourFlag(overrideFlag), e.NamedPlugin())
}

// NamedPlugin returns the id of the plugin whose server the entry has the bridge start, or "".
func (e *Entry) NamedPlugin() string {
	if e.flag("--client") == "" {
		return ""
	}
	return e.ourFlag(pluginFlag)
}

// ourFlag is flag for an entry that starts the bridge, whose program may have been renamed. Other programs have such flags
// too, and an entry that is taken for an override can be removed.
func (e *Entry) ourFlag(name string) string {
	value := e.flag(name)
	if value == "" || e.Command[1] != "run" {
		return ""
	}
	if _, unknown := ByID(e.flag("--client")); unknown != nil && !e.namesBridge() {
		return ""
	}
	return value
}

func (e *Entry) namesBridge() bool {
	return len(e.Command) > 0 && strings.HasPrefix(filepath.Base(e.Command[0]), "mcp-sandbox")
}

func (e *Entry) flag(name string) string {
	flags := e.Command[:max(slices.Index(e.Command, "--"), 0)]
	if i := slices.Index(flags, name); i > 0 && i+1 < len(flags) {
		return flags[i+1]
	}
	return ""
}

// MarkedFile returns the original's file that a mark names.
func MarkedFile(mark string) string { return mark[:max(strings.LastIndexByte(mark, '#'), 0)] }

// Started returns the entry as its client starts it: with its override's command and variables, if it has one.
func (e *Entry) Started() *Entry {
	if !e.Overridden() {
		return e
	}
	started, ours := *e, e.Override.Entry
	started.Command, started.Env, started.Passed, started.Disabled = ours.Command, ours.Env, ours.Passed, e.Disabled || ours.Disabled
	started.Remote, started.Fixed = false, ours.Fixed
	return &started
}

// pairOverrides gives each original its override, and takes that out of the user's entries. One with no original stays there.
func (f *finder) pairOverrides(files []*File) {
	claims, paired := map[*Entry][]*Override{}, map[*Entry]bool{}
	for _, file := range files {
		for _, e := range file.Entries {
			if o := e.Override; o != nil {
				o.Original, o.file, o.Mark = e, file, file.Path+"#"+e.digest()
				if e.Follows() {
					o.Mark = e.Plugin.ID
				} else if e.Disabled {
					o.Withheld = "it is switched off"
				}
				if o.Path != "" {
					f.WatchFiles = append(f.WatchFiles, o.Path)
				}
				if ours := o.look(files); ours != nil {
					claims[ours], paired[ours] = append(claims[ours], o), true
				}
				if paired[e] = e.Follows() && o.replaced; paired[e] {
					file.warn(e.value, "%q is not started, since your own entry of that name in %s is", e.Name, o.Path)
				}
			}
		}
	}
	for ours, claimants := range claims {
		// It is for the file that it names. If that has lost the entry, it is for one that has the same, or else for any.
		mark := ours.Mark()
		same := func(o *Override) bool { return digestIn(o.Mark) == digestIn(mark) }
		i := slices.IndexFunc(claimants, func(o *Override) bool { return o.file.Path == MarkedFile(mark) })
		if i < 0 {
			i = max(slices.IndexFunc(claimants, same), 0)
		}
		for _, o := range claimants {
			if o == claimants[i] || same(o) {
				o.Entry, o.Stale = ours, !same(o) || o.file.Project == "" && o.Mark != mark
				o.Shared = !o.Stale && o.Mark != mark
			}
		}
		for _, n := range claimants[i].Displaces {
			n.Entry.DisplacedBy = claimants[i].file.Path
		}
	}
	for _, file := range files {
		file.Entries = slices.DeleteFunc(file.Entries, func(e *Entry) bool {
			if err := f.pluginErrs[file.Path]; err != nil && !paired[e] && e.NamedPlugin() != "" {
				e.Fixed = err.Error()
			}
			// A Codex profile or project that only tunes a plugin's override starts nothing else.
			tunes := e.Inherits() && paired[e.Base] && e.NamedPlugin() != "" && e.Cwd == e.Base.Cwd && maps.Equal(e.Env, e.Base.Env)
			if claims[e] != nil {
				file.Overrides++
			}
			return paired[e] || tunes
		})
	}
}

// look returns the override that is at o's place, if any.
func (o *Override) look(files []*File) *Entry {
	i := slices.IndexFunc(files, func(file *File) bool { return o.Path != "" && sameFile(file.Path, o.Path) })
	if i < 0 {
		return nil
	}
	ours, taken := files[i].overrideAt(o.Table, o.Name)
	if files[i].Err != nil {
		o.Withheld = o.Path + " cannot be read"
	} else if taken {
		o.Withheld = fmt.Sprintf("you have an entry %q of your own in %s", o.Name, o.Path)
		if o.Original.Follows() && !o.Original.Plugin.StandsAlone(files[i].root().Get(o.Table...).Get(o.Name)) {
			o.Withheld += ", which " + o.file.Client.Name + " launches again with the extension's variables, and may drop at a reload; rename or remove yours"
		} else {
			o.replaced = slices.ContainsFunc(files[i].Entries, func(e *Entry) bool { return e.Name == o.Name && e.Section == "" && !e.idle() })
		}
	}
	o.Incomplete = ours != nil && (o.off != "" && !files[i].hasOff(o.off) || o.Original.Follows() && !o.Original.Plugin.StandsAlone(ours.value))
	return ours
}

// overrideAt returns the override at a place, or reports whether something else is there.
func (f *File) overrideAt(table []string, name string) (ours *Entry, taken bool) {
	keys := append(slices.Clip(table), name)
	if i := slices.IndexFunc(f.Entries, func(e *Entry) bool { return slices.Equal(e.keys, keys) && e.Mark() != "" }); i >= 0 {
		return f.Entries[i], false
	}
	return nil, f.root().Get(keys...) != nil
}

// digest changes with all that an override takes from the entry.
func (e *Entry) digest() string {
	var walk func(*document.Value) string
	walk = func(v *document.Value) string {
		parts := []string{v.Key, v.Text()}
		for _, child := range v.Children() {
			parts = append(parts, walk(child))
		}
		return fmt.Sprint(len(parts), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s", e.Name, e.Command, e.Env, e.Cwd, walk(document.NewTable("", e.otherKeys()...))))
	return fmt.Sprintf("%x", sum[:16])
}

// otherKeys returns what the entry sets besides its launch.
func (e *Entry) otherKeys() []*document.Value {
	return slices.DeleteFunc(slices.Clone(e.value.Children()), func(v *document.Value) bool {
		return slices.Contains([]string{e.program, "args", e.envKey, "cwd"}, v.Key)
	})
}

// OverrideEdit adds an override, writes it anew or removes it.
type OverrideEdit struct {
	Path    string
	Name    string
	Command []string // nil to remove it

	table []string
	value *document.Value
	off   string // the name that the override needs switched off, if any
}

// Write returns the edit after which the override has that command.
func (o *Override) Write(command []string) *OverrideEdit {
	from := o.Original
	values := []*document.Value{document.NewString("command", command[0]), document.NewList("args", command[1:]...)}
	if from.oneList {
		values = []*document.Value{document.NewList("command", command...)}
	}
	if from.Follows() {
		return &OverrideEdit{Path: o.Path, Name: o.Name, Command: command, table: o.Table, value: document.NewTable(o.Name, append(values, o.pluginKeys()...)...)}
	}
	if o.Entry != nil && !o.Stale {
		from = o.Entry // with what the user and the client have added to it
	}
	if len(from.Env) > 0 {
		var env []*document.Value
		for _, key := range slices.Sorted(maps.Keys(from.Env)) {
			env = append(env, document.NewString(key, from.Env[key]))
		}
		values = append(values, document.NewTable(from.envKey, env...))
	}
	// Only its working directory tells a project's override whether that project is open, so the bridge moves there itself.
	if from.Cwd != "" && o.file.Project == "" {
		values = append(values, document.NewString("cwd", from.Cwd))
	}
	values = append(values, from.otherKeys()...)
	if o.Stale && o.Entry.Disabled && from.value.Get("enabled") == nil {
		values = append(values, o.Entry.value.Get("enabled"))
	}
	return &OverrideEdit{Path: o.Path, Name: o.Name, Command: command, table: o.Table, off: o.off, value: document.NewTable(o.Name, values...)}
}

// pluginKeys returns what the override of a plugin's server is to have besides its command.
func (o *Override) pluginKeys() []*document.Value {
	var has *document.Value
	if o.Entry != nil && !o.Stale {
		has = o.Entry.value
	}
	return o.Original.Plugin.OverrideKeys(o.Original.value, has, o.Original.fill("", nil).Variables)
}

// Behind names the keys of a plugin's override that lack something which the plugin, or the user's settings for it, now have.
func (o *Override) Behind() (keys []string) {
	for _, v := range o.pluginKeys() {
		if !document.Equal(v, o.Entry.value.Get(v.Key)) {
			keys = append(keys, v.Key)
		}
	}
	return keys
}

// Added names the keys of the override that a new one would not have so, but for its switch. They go when it does.
func (o *Override) Added() (keys []string) {
	anew := *o
	anew.Entry, anew.Stale = nil, false
	written := anew.Write([]string{""}).value
	for _, v := range o.Entry.value.Children() {
		says := v.Text() != "" || len(v.Children()) > 0
		if says && !slices.Contains([]string{"command", "args", "type", "enabled"}, v.Key) && !document.Equal(v, written.Get(v.Key)) {
			keys = append(keys, v.Key)
		}
	}
	return keys
}

// Removal returns the edit that takes an override out of the file at path.
func (e *Entry) Removal(path string) *OverrideEdit {
	return &OverrideEdit{Path: path, Name: e.Name, table: e.keys[:len(e.keys)-1], off: e.switchesOff()}
}

// Amendments returns what makes the edits in the file, which must have been read by itself.
func (f *File) Amendments(edits []*OverrideEdit) (amendments []Amendment, err error) {
	after := File{Entries: slices.Clone(f.Entries)}
	var switched []string
	for _, edit := range edits {
		after.Entries = slices.DeleteFunc(after.Entries, func(e *Entry) bool { return e.Name == edit.Name })
		after.Entries, switched = append(after.Entries, &Entry{Name: edit.Name, Command: edit.Command}), append(switched, edit.off)
		ours, taken := f.overrideAt(edit.table, edit.Name)
		if taken && edit.value != nil {
			return nil, fmt.Errorf("%s:1: it has an entry %q of your own by now", f.Path, edit.Name)
		}
		if ours != nil {
			amendments = append(amendments, Amendment{Keys: edit.table, Value: document.NewTable(edit.Name), Remove: true})
		}
		if edit.value != nil {
			amendments = append(amendments, Amendment{Keys: edit.table, Value: edit.value})
		}
	}
	// Several projects can need one name off.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(switched))) {
		if name != "" && after.needsOff(name) != f.hasOff(name) {
			a := f.Client.overrider.off(name)
			a.Remove = f.hasOff(name)
			amendments = append(amendments, a)
		}
	}
	return amendments, nil
}

// Show returns the command that the edit writes, as its client's files spell it.
func (edit *OverrideEdit) Show(c *Client, mask func([]string) []string) []string {
	doc, _ := document.Parse(nil, c.syntax)
	words := mask(edit.Command)
	if edit.value.Get("args") == nil {
		return []string{doc.Show(document.Field{Key: "command", Kind: document.Array, Items: words})}
	}
	return []string{
		doc.Show(document.Field{Key: "command", Kind: document.String, Text: words[0]}),
		doc.Show(document.Field{Key: "args", Kind: document.Array, Items: words[1:]}),
	}
}
