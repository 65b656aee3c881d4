package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/internal/peek"
)

// Mounts returns the view as mounts, parents first, with what must be read-only or hidden inside them.
func (v *View) Mounts() []Mount {
	shares := v.shares()
	slices.SortStableFunc(shares, func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
	var mounts []Mount
	for _, m := range shares {
		// A link inside another share is seen through that share, and leads to the resolved spelling.
		viaLink := slices.ContainsFunc(mounts, func(outer Mount) bool {
			return files.Within(m.Path, outer.Path) && !files.SamePath(filepath.Join(outer.Source, m.Path[len(outer.Path):]), m.Source)
		})
		// A mount of its own would keep a file of tokens from being replaced.
		outer := innermost(mounts, m.Path)
		needless := outer.Path != "" && !outer.ReadOnly && !m.ReadOnly && isRegular(m.Source) && !v.allowed(m.Source)
		if !viaLink && !needless {
			mounts = place(mounts, m)
		}
	}
	mounts = mirror(mounts)
	hidden := slices.Concat(v.rules.Ours, v.GitConfigs(), slices.DeleteFunc(v.policy.hiddenPaths(), isAnywhere))
	for _, share := range slices.Clone(mounts) {
		if !share.ReadOnly {
			for _, path := range v.readOnlyIn(share.Source) {
				mounts = v.cover(mounts, share, path, false)
			}
		}
		for _, path := range hidden {
			mounts = v.cover(mounts, share, files.Resolve(path), true)
		}
	}
	mounts = slices.DeleteFunc(slices.Clone(mounts), func(m Mount) bool {
		return slices.ContainsFunc(mounts, func(h Mount) bool { return h.Hidden && h.Path != m.Path && files.Within(m.Path, h.Path) })
	})
	mounts = anchor(mounts)
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
	return v.withRules(mounts)
}

// withRules adds the rules that go on holding when the host replaces a covered file, and for names that do not exist yet.
func (v *View) withRules(mounts []Mount) []Mount {
	// The first of ours is the state folder. This program is no secret, and to hide a file costs time at every open.
	hidden := patterns(v.rules.Ours[0])
	for _, denied := range v.policy.hiddenPaths() {
		if hidden = append(hidden, patterns(denied)...); !isAnywhere(denied) {
			hidden = append(hidden, patterns(files.Resolve(denied))...)
		}
	}
	for i, m := range mounts {
		rules := glob.Rules{Hidden: glob.New(hidden.Below(filepath.ToSlash(m.Source))...)}
		if owner := v.owner(m.Source); len(owner.Rules.Hidden) > 0 {
			rules.Hidden = append(rules.Hidden, owner.Rules.Hidden.Below(filepath.ToSlash(m.Source[len(owner.Path):]))...)
		} else {
			mounts[i].Apart = innermost(v.implied, m.Path).Path != ""
		}
		if rules.Hidden.All() {
			m.ReadOnly, mounts[i].ReadOnly, mounts[i].Hidden = true, true, true
		}
		folder := files.IsFolder(m.Source)
		if !folder && !rules.Hidden.All() {
			rules.Hidden = nil
		}
		if m.ReadOnly {
			rules.ReadOnly = glob.New("")
		} else if folder {
			rules.ReadOnly = patterns(v.readOnlyBelow(m, mounts)...)
		}
		mounts[i].Rules = rules
	}
	return mounts
}

// readOnlyBelow returns patterns for what is read-only inside a writable mount.
func (v *View) readOnlyBelow(m Mount, mounts []Mount) (below []string) {
	for _, name := range files.HostExecuted() {
		if name != ".git" || !v.policy.Git {
			below = append(below, glob.Anywhere+name)
		}
	}
	anywhere := patterns(below...)
	add := func(path, dir string) {
		if files.Within(path, dir) && len(path) > len(dir) && !anywhere.Covers(filepath.ToSlash(path[len(dir):])) {
			below = appendNew(below, path[len(dir):])
		}
	}
	for _, path := range slices.Concat(v.readOnlyIn(m.Source), v.rules.Ours) {
		add(path, m.Source)
	}
	for _, inner := range mounts {
		if inner.ReadOnly && !inner.Hidden {
			add(inner.Path, m.Path)
		}
	}
	return below
}

// mirror repeats, in a share that is named by a link, the mounts that are inside the folder behind it.
func mirror(mounts []Mount) []Mount {
	all := slices.Clone(mounts)
	for _, link := range mounts {
		for _, m := range mounts {
			if link.Path != link.Source && m.Path == m.Source && files.Within(m.Source, link.Source) {
				m.Path = filepath.Join(link.Path, m.Source[len(link.Source):])
				all = place(all, m)
			}
		}
	}
	return all
}

// anchor makes mounts of the writable folders on the way down to each read-only one, since a mount cannot be renamed
// away and replaced.
func anchor(mounts []Mount) []Mount {
	all := slices.Clone(mounts)
	for _, m := range mounts {
		if !m.ReadOnly {
			continue
		}
		for dir := filepath.Dir(m.Path); filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
			if outer := innermost(all, dir); outer.Path != "" && !files.SamePath(outer.Path, dir) && !outer.ReadOnly {
				all = append(all, Mount{Source: filepath.Join(outer.Source, dir[len(outer.Path):]), Path: dir})
			}
		}
	}
	return all
}

// place adds m. Of two mounts at one path, the writable one stays.
func place(mounts []Mount, m Mount) []Mount {
	if i := slices.IndexFunc(mounts, func(old Mount) bool { return old.Path == m.Path }); i >= 0 {
		mounts[i].ReadOnly = mounts[i].ReadOnly && m.ReadOnly
		return mounts
	}
	return append(mounts, m)
}

// readOnlyIn lists what the host may later execute from a writable folder.
func (v *View) readOnlyIn(folder string) []string {
	paths := slices.Concat(v.rules.Configs, v.rules.PathFolders)
	if v.policy.Config != "" {
		paths = append(paths, files.Resolve(v.policy.Config))
	}
	for _, name := range files.HostExecuted() {
		if path := filepath.Join(folder, name); name != ".git" || !v.policy.Git || peek.Exists(path) && !files.IsFolder(path) {
			paths = append(paths, files.Resolve(path))
		}
	}
	// A share inside such a folder, such as .git/hooks, is no way around it.
	for dir := folder; filepath.Dir(dir) != dir && !files.Within(v.rules.Home, dir); dir = filepath.Dir(dir) {
		if files.IsHostExecuted(filepath.Base(dir)) && !v.allowed(dir) {
			paths = append(paths, folder)
		}
	}
	return slices.DeleteFunc(paths, v.allowed)
}

// allowed reports whether the user has shared this very path for writing, or it is a plugin's data folder.
func (v *View) allowed(path string) bool {
	return slices.ContainsFunc(slices.Concat(v.policy.PluginShares(), v.policy.Shares), func(s Share) bool {
		return !s.Inferred && !s.ReadOnly && files.SamePath(files.Resolve(s.Path), path)
	})
}

// cover makes source read-only or hidden where it shows in share.
func (v *View) cover(mounts []Mount, share Mount, source string, hide bool) []Mount {
	if !files.Within(source, share.Source) {
		return mounts
	}
	if _, err := os.Lstat(source); err != nil {
		return mounts
	}
	at := func(source string) string { return filepath.Join(share.Path, source[len(share.Source):]) }
	mounts = slices.DeleteFunc(mounts, func(m Mount) bool { return m.Path == at(source) && (hide || !m.Hidden) })
	mounts = place(mounts, Mount{Source: source, Path: at(source), ReadOnly: true, Hidden: hide})
	// Other shares may now be below something read-only.
	for i, m := range mounts {
		if files.Within(m.Path, at(source)) && !v.allowed(m.Source) {
			mounts[i].ReadOnly = true
		}
	}
	return mounts
}

// innermost returns the mount through which path is seen.
func innermost(mounts []Mount, path string) Mount {
	var found Mount
	for _, m := range mounts {
		if files.Within(path, m.Path) && len(m.Path) > len(found.Path) {
			found = m
		}
	}
	return found
}
