// Package menu turns the state of the sandboxes and the verdict into the tray's menu, as plain data. It does no I/O.
package menu

import (
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/manage"
)

// State is all that the menu shows.
type State struct {
	Now     time.Time
	Home    string
	Live    running.Status
	Verdict manage.Verdict
	// LiveErr says that Live may lack rows.
	LiveErr error

	Auto, AtLogin bool
	// Busy has the actions that are under way, and Survivors says that the last KillAll left something running.
	Busy      map[Action]bool
	Survivors bool
}

// Menu is the icon and its menu. Every menu has the same groups; only their rows differ.
type Menu struct {
	Icon    icons.Icon
	Summary string // holds nobody else's text, since some panels read markup in a tooltip
	Groups  []Group
	// Stale is when a countdown that shows seconds next changes, or zero if there is none.
	Stale time.Time
}

// Group is a run of top-level rows of one kind.
type Group struct {
	Rows       []Row
	Room       int  // how many items to set aside for it
	Divided    bool // from the group above, by a line
	Checkboxes bool
}

// Row is one line of a menu.
type Row struct {
	Key     string // the same for as long as the row stands for the same thing
	Title   string
	Action  Action
	Checked bool
	Rows    []Row // its submenu
}

// Enabled reports whether the row does anything.
func (r Row) Enabled() bool { return r.Action.Verb != Nothing || len(r.Rows) > 0 }

// Action is what a click asks for.
type Action struct {
	Verb Verb
	// Target is a sandbox's ID or a guard entry's, and Name is what the user knows it by.
	Target, Name string
}

// Verb is a kind of action.
type Verb int

// The verbs.
const (
	Nothing Verb = iota
	Extend
	Kill
	OpenLog
	ShowChanges
	SandboxOne
	Ignore
	Allow
	Dismiss
	OpenPage
	SandboxAll
	KillAll
	KillAllAndBare
	EndBare
	Resume
	ToggleAuto
	ToggleAtLogin
	Quit
)
