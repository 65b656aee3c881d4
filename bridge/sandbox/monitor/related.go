package monitor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy/history"
)

// This file finds the second folder that a grant is of no use without, so that one command does. A server chooses what it
// tries, so only the names of two folders can join them, and a folder of keys such as ~/.ssh is never joined to another.

// ownerOf returns the name of the program whose whole folder dir is, as acme for ~/.acme and ~/.config/acme, or "".
func (m *Monitor) ownerOf(dir string) string {
	whole := files.SamePath(filepath.Dir(dir), m.Rules.Home) || m.Rules.ListsPrograms(filepath.Dir(dir))
	if !whole || !m.Rules.AppData(dir) || m.Rules.ListsPrograms(dir) || !files.IsFolder(dir) || m.Rules.Sensitive(files.Resolve(dir)) != nil {
		return ""
	}
	return strings.TrimPrefix(filepath.Base(dir), ".")
}

// alsoLacked returns another folder of the same program that the server has been refused, as ~/.sfdx is for ~/.sf.
func (m *Monitor) alsoLacked(dir string) string {
	name := m.ownerOf(dir)
	if name == "" {
		return ""
	}
	for _, b := range m.refusals() {
		if b.Kind != history.Path || b.Grant == dir {
			continue
		}
		if other := m.ownerOf(b.Grant); other != "" && (strings.HasPrefix(name, other) || strings.HasPrefix(other, name)) {
			return b.Grant
		}
	}
	return ""
}

// loginOf returns the folder in which a program keeps its login, if the server lacks that: the one with the program's name,
// or else the only one whose name begins so, as ~/.azure does for az.
func (m *Monitor) loginOf(program string) string {
	var found []string
	for _, parent := range []string{m.Rules.Home, filepath.Join(m.Rules.Home, ".config")} {
		entries, _ := os.ReadDir(parent)
		for _, e := range entries {
			if dir := filepath.Join(parent, e.Name()); strings.HasPrefix(strings.TrimPrefix(e.Name(), "."), program) && m.ownerOf(dir) != "" {
				found = append(found, dir)
			}
		}
	}
	if i := slices.IndexFunc(found, func(dir string) bool { return m.ownerOf(dir) == program }); i >= 0 {
		found = found[i : i+1]
	}
	if len(found) == 1 {
		if lack := m.visible.Lacks(found[0]); lack != nil && !lack.ReadOnly && lack.Grant == found[0] {
			return found[0]
		}
	}
	return ""
}
