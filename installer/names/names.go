// Package names hands out policy names. Entries share one only if they are the same in all that decides their grants.
package names

import (
	"fmt"
	"strings"

	"mcp-sandbox/bridge/launch"
)

// Entry is what decides an entry's policy name.
type Entry struct {
	Name    string
	Print   string // the same for entries that may share a policy
	Earlier string // the print that an earlier release gave it, if that still holds
}

// Names knows which names are taken, and by what.
type Names struct {
	prints  map[string]string // by name
	byPrint map[string]string
	taken   map[string]bool // in lower case, as some file systems compare them
	tried   map[string]int  // how many numbered forms of a name were found taken
	users   map[string]int  // how many sandboxed entries use a name
}

// New takes the print that each name was made for, which it keeps up to date, the names of the stored policies, and
// the name that each sandboxed entry uses.
func New(prints map[string]string, stored, used []string) *Names {
	n := &Names{prints: prints, byPrint: map[string]string{}, taken: map[string]bool{}, tried: map[string]int{}, users: map[string]int{}}
	for name, launchPrint := range prints {
		n.byPrint[launchPrint] = name
		n.Reserve(name)
	}
	for _, name := range stored {
		n.Reserve(name)
	}
	for _, name := range used {
		n.users[name]++
	}
	return n
}

// Reserve keeps a name from being handed out.
func (n *Names) Reserve(name string) { n.taken[strings.ToLower(name)] = true }

// Of returns the name that was made for a print, or "".
func (n *Names) Of(launchPrint string) string { return n.byPrint[launchPrint] }

// Own returns the name for an entry that has none that it can keep.
func (n *Names) Own(e Entry) string {
	if name := n.Of(e.Print); name != "" {
		return name
	}
	if name := n.Of(e.Earlier); name != "" && e.Earlier != "" {
		return name
	}
	base := launch.SafeName(e.Name)
	name := base
	for n.taken[strings.ToLower(name)] {
		n.tried[base]++
		name = fmt.Sprintf("%s-%d", base, n.tried[base]+1)
	}
	n.assign(name, e.Print)
	return name
}

// Keep returns the name for a sandboxed entry that is about to widen its policy. That is the name which it has,
// unless another entry would gain by it. counted says that New was told of its use.
func (n *Names) Keep(e Entry, name string, counted bool) string {
	others := n.users[name]
	if counted {
		others--
	}
	if others > 0 && n.prints[name] != e.Print {
		n.users[name] = others
		return n.Own(e)
	}
	n.assign(name, e.Print)
	return name
}

func (n *Names) assign(name, launchPrint string) {
	delete(n.byPrint, n.prints[name])
	n.prints[name], n.byPrint[launchPrint] = launchPrint, name
	n.Reserve(name)
}
