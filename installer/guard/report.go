package guard

import (
	"fmt"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/enforce"
)

// Entry is one server in one config. Its text is free of secrets, but is somebody else's.
type Entry struct {
	Client, Path, Name string
	Project            string // as in installer.Server
	Status             installer.Status
	Reason             string
	Command            []string
	// These are as in installer.Server.
	Reverted, Undone, Fixable bool
	Disabled                  bool
	Policy                    string
	Caveat                    installer.Caveat
	Fix                       installer.Fix // if it is flagged
	// Launches calls installer.Launches, so what it returns holds secrets.
	Launches func() []clients.Process
	Barred   installer.BarCheck

	fingerprint string
}

// place is where an entry is, whatever it says.
type place struct{ path, project, name string }

func (e Entry) place() place { return place{e.Path, e.Project, e.Name} }

// ID stands for this entry with this very command.
func (e Entry) ID() string {
	return fmt.Sprintf("%q %q %q %s", e.Path, e.Project, e.Name, e.fingerprint)
}

// Problem says in a few words what is wrong with a flagged entry.
func (e Entry) Problem() string {
	switch {
	case e.Status == installer.Suspect:
		return "suspect"
	case e.Reverted:
		return "no longer sandboxed"
	}
	return "not sandboxed"
}

// Unreadable is a file that may hold any server at all.
type Unreadable struct{ Client, Path, Reason string }

// Report is what the guard knows.
type Report struct {
	Entries           []Entry // by path and name
	Flagged           []Entry // those of them that need attention
	Unreadable        []Unreadable
	Sandboxed, Exempt int
	Stale             []enforce.Stale // the allow-lists that are out of step, by client
}

// Trouble sums up what needs attention, or returns "" if nothing does.
func (r Report) Trouble() string {
	var parts []string
	if n := len(r.Flagged); n > 0 {
		parts = append(parts, count(n, "server is", "servers are")+" not sandboxed")
	}
	if n := len(r.Unreadable); n > 0 {
		parts = append(parts, count(n, "config", "configs")+" cannot be read")
	}
	return strings.Join(parts, ", and ")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Kind is what has happened to an entry. The values are those of `guard --json`.
type Kind string

// The kinds of event.
const (
	Flagged   Kind = "flagged"
	Cleared   Kind = "cleared"   // it is gone, exempt, or sandboxed by the user
	Sandboxed Kind = "sandboxed" // by the guard, unasked
	Failed    Kind = "failed"    // to be sandboxed unasked; Reason says why
	Broken    Kind = "unreadable"
	OutOfStep Kind = "out-of-step" // a client's allow-list
)

// Event is one piece of news. For Broken, the entry has only Client, Path and Reason, and for OutOfStep Client, Reason and Fix.
type Event struct {
	Kind Kind
	Entry
}

// Update is the result of one look.
type Update struct {
	// First says that the events are about what was there before the guard started.
	First  bool
	Events []Event
	Report Report
}

// ClientName returns the name that people know a client by.
func ClientName(id string) string {
	if client, err := clients.ByID(id); err == nil {
		return client.Name
	}
	return id
}
