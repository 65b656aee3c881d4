package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/plain"
)

// guarded reports whether a share of the folder above rest may fail to give all of it.
func guarded(rest string) bool {
	return slices.ContainsFunc(files.Components(rest), func(name string) bool { return strings.HasPrefix(name, ".") })
}

// VisiblePaths tells what a running server can and cannot see of the user's files. It is safe for concurrent use.
type VisiblePaths struct {
	view    View // without the code that is added later
	rules   *files.Rules
	denied  glob.Set
	code    []string
	mounts  []Mount
	folders []string
	shares  []shareAsSeen
}

// shareAsSeen is what was at a share's path when the server started.
type shareAsSeen struct {
	path     string
	id       peek.Identity
	writable bool
}

// VisiblePaths returns the view as it is now. Take it before the server's own code is added, which is no folder of the user's.
func (v *View) VisiblePaths() *VisiblePaths {
	s := &VisiblePaths{view: *v, code: []string{v.policy.Code}, rules: v.rules, denied: patterns(v.policy.hiddenPaths()...), mounts: v.Mounts()}
	for _, config := range v.GitConfigs() { // the server has a copy
		s.shares = append(s.shares, shareAsSeen{path: config, id: peek.Identify(config)})
	}
	for _, m := range v.shares() {
		if m.Path == m.Source {
			s.shares = append(s.shares, shareAsSeen{m.Source, peek.Identify(m.Source), !m.ReadOnly})
		}
	}
	for _, share := range v.policy.Shares {
		if path := files.Resolve(share.Path); !peek.Identify(path).Exists() {
			s.shares = append(s.shares, shareAsSeen{path: path})
		}
		if files.SamePath(files.Resolve(share.Path), v.rules.Home) {
			s.folders = append(s.folders, share.Path)
		}
	}
	for _, m := range v.mounts {
		// Of a folder's two spellings, the user's is kept.
		respelled := m.Path == m.Source && slices.ContainsFunc(v.mounts, func(o Mount) bool { return o.Source == m.Source && o.Path != m.Path })
		if info, err := os.Stat(m.Source); err == nil && info.IsDir() && !respelled && !files.WithinAny(m.Path, s.folders) {
			s.folders = append(s.folders, m.Path)
		}
	}
	if v.project != "" && !files.WithinAny(v.project, s.folders) {
		s.folders = append(s.folders, v.project)
	}
	return s
}

// AddCode names a place of the server's own code. It must come before any concurrent use.
func (s *VisiblePaths) AddCode(path string) { s.code = append(s.code, path) }

func (s *VisiblePaths) holdsCode(folder string) bool {
	return slices.ContainsFunc(s.code, func(code string) bool { return files.Within(code, files.Resolve(folder)) })
}

// Folders returns the shared folders.
func (s *VisiblePaths) Folders() []string { return slices.Clone(s.folders) }

// Replaced returns a share whose path has come to name another file, or none, or one where there was none. A mount stays
// with the old file, so what the server wrote to a writable one would be lost.
func (s *VisiblePaths) Replaced() (path string, writable bool) {
	for _, share := range s.shares {
		if !writable && !peek.Identify(share.path).Same(share.id) {
			path, writable = share.path, share.writable
		}
	}
	return path, writable
}

// Sees reports whether the server finds the user's own file or folder at path.
func (s *VisiblePaths) Sees(path string) bool {
	m := innermost(s.mounts, path)
	return m.Path != "" && !m.Hidden || slices.ContainsFunc(s.folders, func(f string) bool { return files.SamePath(f, path) })
}

// Spell returns the path that text names as the server's mounts spell it, or "" if the server does not see it.
func (s *VisiblePaths) Spell(text string) string {
	if path := s.named(text); path != "" {
		return spell(s.mounts, path, s.Sees)
	}
	return ""
}

// named returns the path of this machine that text names, as the user or as the server knows it, or "".
func (s *VisiblePaths) named(text string) (path string) {
	if spelled := spellings(text); len(spelled) > 0 {
		path = files.OneSpelling(cmp.Or(files.Absolute(spelled[0].Text, s.rules.Home, ""), files.Outside(spelled[0].Text)))
	}
	if !filepath.IsAbs(path) || files.OffDrive(path) {
		return ""
	}
	return path
}

// Lack is why a server cannot use a path.
type Lack struct {
	Path    string
	Why     string
	Grant   string // the path to allow, or ""
	Project bool   // Grant is the open project, and --project is the way to allow it
	Risky   bool
	// WithProject says that Grant is of little use unless the open project is made writable too.
	WithProject bool
	ReadOnly    bool // it can be read
}

// Lacks says what keeps the server from the path that text spells. It returns nil if nothing does, and for text
// that names no place of the user's, such as the path of a URL.
func (s *VisiblePaths) Lacks(text string) *Lack {
	path := s.named(text)
	if path == "" {
		return nil
	}
	if lack := s.Protects(path); lack != nil && !lack.ReadOnly {
		return lack
	} else if s.Sees(path) {
		return lack
	}
	nearest := path
	info, err := os.Stat(nearest)
	for ; err != nil && filepath.Dir(nearest) != nearest; info, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	if err != nil || s.rules.Forbid(files.Resolve(nearest)) != nil {
		return nil
	}
	// A share that the user allows makes the code in it writable too.
	needed := s.rules.Needed(nearest, info.IsDir())
	if s.holdsCode(needed) {
		needed = nearest
	}
	lack := s.Offer(&Lack{Path: path, Why: "it is not shared with the server"}, needed)
	if !lack.Risky && s.holdsCode(needed) {
		lack.Why, lack.Risky = lack.Why+", and it holds the server's own code", true
	}
	if lack.Risky && nearest != path {
		lack.Why, lack.Grant, lack.Risky = "it is not shared with the server", "", false
	}
	return lack
}

// Protects says what keeps the server from changing a path that is in one of its shares, or returns nil.
func (s *VisiblePaths) Protects(path string) *Lack {
	if s.denied.Covers(filepath.ToSlash(path)) || s.denied.Covers(filepath.ToSlash(files.Resolve(path))) {
		return &Lack{Path: path, Why: "it is denied"}
	}
	if lack := s.impliedLack(path); lack != nil {
		return lack
	}
	m := innermost(s.mounts, path)
	readOnly := func(path string) bool {
		return m.Path != "" && m.Rules.ReadOnly.Covers(filepath.ToSlash(path[len(m.Path):]))
	}
	if !readOnly(path) {
		return nil
	}
	top := path
	for len(top) > len(m.Path) && readOnly(filepath.Dir(top)) {
		top = filepath.Dir(top)
	}
	if !peek.Exists(top) {
		why := "programs on this machine run code from " + filepath.Base(top) + ", so only you can make it, and then allow it"
		return &Lack{Path: path, Why: why, ReadOnly: true}
	}
	return s.Offer(&Lack{Path: path, Why: "it is shared read-only", ReadOnly: true}, top)
}

// impliedLack is Protects for a path in an implied share, which has other fixes than a named one. It is nil elsewhere.
func (s *VisiblePaths) impliedLack(path string) *Lack {
	v := &s.view
	m := v.owner(path)
	if len(m.Rules.Hidden) == 0 {
		return nil
	}
	hidden := func(path string) bool { return m.Rules.Hidden.Covers(filepath.ToSlash(path[len(m.Path):])) }
	if hidden(path) && m.Path == v.project {
		top := path
		for hidden(filepath.Dir(top)) {
			top = filepath.Dir(top)
		}
		lack := &Lack{Path: path, Why: "it may hold secrets, so it is hidden in the open project"}
		if _, err := os.Lstat(top); err == nil {
			lack = s.Offer(lack, top)
		}
		lack.Risky = true
		return lack
	}
	if m.Path != v.project {
		return s.Offer(&Lack{Path: path, Why: "a linked repository is shared read-only, and without its credentials", ReadOnly: !hidden(path)}, m.Path)
	}
	if !m.ReadOnly {
		return nil
	}
	// What would stay read-only in a writable project needs a share of its own.
	top, stays := path, append(v.readOnlyIn(m.Path), v.code)
	for dir := path; len(dir) >= len(m.Path); dir = filepath.Dir(dir) {
		if name := filepath.Base(dir); slices.Contains(stays, dir) || files.IsHostExecuted(name) && (name != ".git" || !v.policy.Git) {
			top, stays = dir, nil
		}
	}
	lack := &Lack{Path: path, Why: "the open project is shared read-only", ReadOnly: true}
	switch {
	case stays != nil:
		lack.Grant, lack.Project, lack.Risky = m.Path, true, v.policy.Git // which could then plant hooks
	case top != v.code && peek.Exists(top):
		lack.WithProject = filepath.Base(top) == ".git" // whatever writes there works on the files as well
		return s.Offer(lack, top)
	}
	return lack
}

// Offer suggests grant, unless a command could not spell it exactly.
func (s *VisiblePaths) Offer(lack *Lack, grant string) *Lack {
	if spelled, _ := launch.SplitMount(grant); spelled != grant || plain.Line(grant) != grant {
		return lack
	}
	lack.Grant = grant
	if err := s.rules.Caution(grant); err != nil {
		lack.Why, lack.Risky = lack.Why+", and "+err.Error(), true
	}
	return lack
}
