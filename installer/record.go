package installer

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/names"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

const recordFormat = 1

// record is what the installer remembers. An entry can be scanned and restored without it.
type record struct {
	Format   int                    `toml:"format"`
	Programs []string               `toml:"programs,omitempty" comment:"The paths to mcp-sandbox that were written into entries."`
	Policies map[string]string      `toml:"policies,omitempty" comment:"The fingerprint of the entries that each policy was made for."`
	Entries  []*history             `toml:"entry,omitempty"`
	Amended  map[string]amendedFile `toml:"amended,omitempty" comment:"The configs that hold overrides, and what had to be made in them."`

	byEntry map[entryID]*history
}

type amendedFile struct {
	Client string       `toml:"client"`
	Made   clients.Made `toml:"made,omitempty"`
}

type entryID struct{ path, section, name string }

// pluginSection starts the section of a plugin's server, whose file is found only through its plugin.
const pluginSection = "plugin "

func (s *Server) id() entryID {
	switch e := s.entry; {
	case e.Follows(): // its file moves with each version
		return entryID{e.Override.Path, pluginSection + e.Plugin.ID, s.Name}
	case e.Plugin != nil:
		return entryID{s.file.Path, pluginSection + e.Plugin.ID, s.Name}
	}
	return entryID{s.file.Path, s.entry.Section, s.Name}
}

// inConfig reports whether the entry is sandboxed, in a file that a later search must read.
func (h *history) inConfig() bool { return h.Sandboxed && !strings.HasPrefix(h.Section, pluginSection) }

// history is what was last done to one entry.
type history struct {
	Client  string `toml:"client"`
	Path    string `toml:"path"`
	Section string `toml:"section,omitempty"`
	Name    string `toml:"name"`
	// Owner is the folder of the file's project, or "user". A later search may not be able to tell.
	Owner string `toml:"owner,omitempty"`
	// Policy outlasts undo, for what the user took away there. Earlier are those that the entry has outgrown.
	Policy  string   `toml:"policy,omitempty"`
	Earlier []string `toml:"earlier,omitempty"`
	// Sandboxed is set only once the file is written, so that a failed write never looks like a client's revert.
	Sandboxed bool `toml:"wrapped,omitempty"`
	// Approved is the launchPrint that sandbox-all last saw. A sync can put another portable entry in that one's place.
	Approved string `toml:"approved,omitempty"`
	// MadePortable says that the entry was made portable here, and not by a teammate.
	MadePortable bool `toml:"made_portable,omitempty"`
	// Checked says that the server has started in its sandbox since its entry or policy last changed.
	Checked bool `toml:"checked,omitempty"`
	// Undone and Exempt are fingerprints, so that they lapse when the entry changes.
	Undone string `toml:"undone,omitempty"`
	Exempt string `toml:"exempt,omitempty"`
	// Converted is the TypeScript tool's command, up to the server's own.
	Converted []string         `toml:"converted,omitempty"`
	Spelling  clients.Spelling `toml:"spelling,omitempty,inline"`
}

// setPolicy records the policy that the entry has now. "" changes nothing.
func (h *history) setPolicy(name string) {
	if name == "" || name == h.Policy {
		return
	}
	if h.Policy != "" && !slices.Contains(h.Earlier, h.Policy) {
		h.Earlier = append(h.Earlier, h.Policy)
	}
	h.Policy = name
}

// recordPath is among the backups because a spelling quotes its config.
func (in *Installer) recordPath() string { return in.state.Path("backups", "entries.toml") }

func (in *Installer) loadRecord() (*record, error) {
	rec := &record{Policies: map[string]string{}, Amended: map[string]amendedFile{}, byEntry: map[entryID]*history{}}
	if err := state.ReadTOML(in.recordPath(), recordFormat, rec); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(err, "%s, or delete it: that forgets exemptions, and changes no config", cmp.Or(hint.Of(err), "make it readable"))
	}
	for _, h := range rec.Entries {
		rec.byEntry[entryID{h.Path, h.Section, h.Name}] = h
	}
	return rec, nil
}

func (in *Installer) saveRecord(rec *record) error {
	rec.Format = recordFormat
	rec.Entries = slices.SortedFunc(maps.Values(rec.byEntry), func(a, b *history) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Section, b.Section), cmp.Compare(a.Name, b.Name))
	})
	return in.stateError(state.WriteTOML(in.recordPath(), rec))
}

// stateError gives a failure to write to the state folder its next step. It returns nil for nil.
func (in *Installer) stateError(err error) error {
	return hint.Default(err, "make sure that %s is writable and its disk has room", in.state.Root)
}

// past returns what is known of an entry, which may be nothing.
func (r *record) past(s *Server) history {
	if h := r.byEntry[s.id()]; h != nil {
		return *h
	}
	// Earlier releases could only exempt a plugin's server. They knew it by its file, and an extension by its command alone.
	if h := r.byEntry[entryID{cmp.Or(s.entry.Manifest(), s.file.Path), "", s.Name}]; h != nil && s.entry.Plugin != nil &&
		(h.Exempt == s.Fingerprint || h.Exempt == fingerprint(s.entry.Command, nil, []string{""})) {
		return history{Exempt: s.Fingerprint}
	}
	return history{}
}

// note returns an entry's history, to be changed.
func (r *record) note(s *Server) *history {
	id := s.id()
	if r.byEntry[id] == nil {
		r.byEntry[id] = &history{Client: s.file.Client.ID, Path: id.path, Section: id.section, Name: id.name}
	}
	r.byEntry[id].Owner = cmp.Or(s.file.Project, string(clients.User))
	return r.byEntry[id]
}

// configs returns the files that hold sandboxed entries, by client, since a search may no longer come across them.
func (r *record) configs() map[string][]string {
	configs := map[string][]string{}
	for _, h := range r.Entries {
		if known := configs[h.Client]; h.inConfig() && (len(known) == 0 || known[len(known)-1] != h.Path) {
			configs[h.Client] = append(known, h.Path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.Amended)) {
		configs[r.Amended[path].Client] = append(configs[r.Amended[path].Client], path)
	}
	return configs
}

// projects returns the project of each of those files, which is "" for the user's own.
func (r *record) projects() map[string]string {
	projects := map[string]string{}
	for _, h := range r.Entries {
		if h.inConfig() && h.Owner != "" {
			projects[h.Path] = strings.TrimPrefix(h.Owner, string(clients.User))
		}
	}
	return projects
}

// newNames returns what hands out policy names, and notes each in the record.
func (sc *scanner) newNames() *names.Names {
	var used []string
	for _, h := range sc.record.byEntry {
		if h.Sandboxed {
			used = append(used, h.Policy)
		}
	}
	return names.New(sc.record.Policies, policy.Names(sc.state), used)
}

func (s *Server) toName() names.Entry {
	e := names.Entry{Name: s.Name, Print: s.launchPrint()}
	if len(s.assignments()) == 0 {
		e.Earlier = s.commandPrint()
	}
	return e
}

// launchPrint is the same for entries that may share a policy. The record holds it, so it must not change.
func (s *Server) launchPrint() string {
	if identity := s.wants.Installs().Identity(); identity != s.wants.Command.Identity() && !s.entry.Follows() {
		return fingerprint([]string{s.commandPrint(), identity})
	}
	return s.commandPrint()
}

// commandPrint leaves out the registries that the entry's variables name, as all of an earlier release's prints do.
func (s *Server) commandPrint() string {
	switch own := s.wants.Plugin; {
	case s.entry.Follows(): // the same for every version
		return fingerprint([]string{s.wants.Config, own.Name, own.Server})
	case own.Root != "":
		return fingerprint([]string{s.Name, own.Root, s.fingerprintOf(s.Command)})
	}
	return fingerprint(append([]string{s.Name, s.file.Project, s.fingerprintOf(s.Command)}, s.cloudPrint()...))
}

// fingerprint must not change: the record holds its results.
func fingerprint(parts ...[]string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}
