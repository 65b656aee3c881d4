package monitor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/policy/owndata"
)

// This file finds what else a grant is of no use without, so that one command does. A server chooses what it tries, so only
// a name can join two places.

// programs has those whose folder has another name.
var programs = map[string]string{"azure": "az", "sfdx": "sf"}

// ownerOf returns the name of the program whose whole folder dir is, as acme for ~/.acme and ~/.config/acme, or "".
func (m *Monitor) ownerOf(dir string) string {
	whole := files.SamePath(filepath.Dir(dir), m.Rules.Home) || m.Rules.ListsPrograms(filepath.Dir(dir))
	if !whole || !m.Rules.AppData(dir) || m.Rules.ListsPrograms(dir) || !files.IsFolder(dir) || m.Rules.Sensitive(files.Resolve(dir)) != nil {
		return ""
	}
	name := strings.TrimPrefix(filepath.Base(dir), ".")
	return cmp.Or(programs[name], name)
}

// ownFolder returns the highest folder at or above path that seems to be the server's own, as ~/.acme is for acme-mcp, or "".
func (m *Monitor) ownFolder(path string) (own string) {
	_, pkg, _ := strings.Cut(m.Policy.Program, ":")
	for dir := path; m.Rules.AppData(dir) && !m.Rules.ListsPrograms(dir); dir = filepath.Dir(dir) {
		name := strings.TrimPrefix(filepath.Base(dir), ".")
		// A share does not give what a link in it leads to.
		if !owndata.MayName(pkg, name) || !files.IsFolder(dir) || !files.Within(files.Resolve(path), files.Resolve(dir)) {
			continue
		}
		// The server may only be named after the program that it works with, or after a client's hooks or skills.
		another := slices.ContainsFunc(m.Rules.PathFolders, func(bin string) bool { return files.HoldsFile(bin, name) }) ||
			m.ofClient(dir) && (!strings.Contains(name, "-") || !files.IsHostExecuted(filepath.Base(filepath.Dir(dir))))
		if !another && m.Rules.Sensitive(files.Resolve(dir)) == nil {
			own = dir
		}
	}
	return own
}

// ofClient reports whether path is in a folder such as ~/.claude, or in another in which a client has its config.
func (m *Monitor) ofClient(path string) bool {
	for dir := path; m.Rules.AppData(dir) && !m.Rules.ListsPrograms(dir); dir = filepath.Dir(dir) {
		if files.IsHostExecuted(filepath.Base(dir)) || files.OverlapsAny(dir, m.Rules.Configs) {
			return true
		}
	}
	return false
}

// alsoLacked returns another folder of the same program that the server has been refused, as ~/.sfdx is for ~/.sf.
func (m *Monitor) alsoLacked(dir string) string {
	name := m.ownerOf(dir)
	if name == "" {
		return ""
	}
	for _, b := range m.refusals() {
		if b.Kind == history.Path && !b.ReadOnly && b.Grant != dir && m.ownerOf(b.Grant) == name {
			return b.Grant
		}
	}
	return ""
}

// loginOf returns the folder in which a program keeps its login, if the server lacks that.
func (m *Monitor) loginOf(program string) string {
	places := []string{"." + program, filepath.Join(".config", program)}
	for folder := range programs {
		places = append(places, "."+folder)
	}
	for _, place := range places {
		if dir := filepath.Join(m.Rules.Home, place); m.ownerOf(dir) == program {
			if lack := m.visible.Lacks(dir); lack != nil && !lack.ReadOnly && lack.Grant == dir {
				return dir
			}
		}
	}
	return ""
}
