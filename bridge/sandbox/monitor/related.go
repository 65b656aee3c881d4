package monitor

import (
	"cmp"
	"path/filepath"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy/history"
)

// This file finds the second folder that a grant is of no use without, so that one command does. A server chooses what it
// tries, so only the name that two folders share can join them.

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

// alsoLacked returns another folder of the same program that the server has been refused, as ~/.sfdx is for ~/.sf.
func (m *Monitor) alsoLacked(dir string) string {
	name := m.ownerOf(dir)
	if name == "" {
		return ""
	}
	for _, b := range m.refusals() {
		if b.Kind == history.Path && b.Grant != dir && m.ownerOf(b.Grant) == name {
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
