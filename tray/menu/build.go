package menu

import (
	"fmt"
	"slices"

	"mcp-sandbox/assets/icons"
)

// The most rows of each kind that the top level shows, so that the kill switch stays on a small screen.
const (
	topSandboxes = 8
	topFindings  = 5
)

// Build returns the menu for s.
func Build(s State) Menu {
	icon, summary := s.Verdict.Icon(), s.Verdict.Summary()
	if s.Survivors { // only whoever asked for a kill learns that it failed
		icon, summary = icons.Attention, "Paused, but a server may still be running"
	}
	sandboxes, stale := sandboxRows(s)
	findings := findingRows(s)
	killSwitch := []Group{
		divided(optional(!s.Live.Paused || s.Survivors, Row{Title: "Kill all sandboxes", Action: Action{Verb: KillAll}})),
		optional(len(s.Verdict.Bare) > 0, Row{Title: "Kill all, and unsandboxed servers too", Action: Action{Verb: KillAllAndBare}}),
		// An item of its own, so that a second click on the kill switch cannot undo the first.
		optional(s.Live.Paused, s.command("Resume", "Resuming…", Action{Verb: Resume})),
	}
	sandboxAll := s.command("Sandbox all", "Sandboxing all…", Action{Verb: SandboxAll})
	return Menu{Icon: icon, Summary: summary, Stale: stale, Groups: slices.Concat(
		[]Group{
			single(Row{Title: summary}),
			single(s.command("Open", "Opening…", Action{Verb: OpenPage})),
			divided(optional(len(sandboxes) == 0 || s.LiveErr != nil, Row{Title: noSandboxes(s)})),
		},
		list(sandboxes, topSandboxes, "%d more sandboxes", false),
		list(findings, topFindings, "%d more need attention", true),
		list(refusalRows(s), topRefusals, "%d more were refused", true),
		[]Group{single(sandboxAll)},
		killSwitch,
		[]Group{
			divided(checkbox("Auto-sandbox", s.Auto, ToggleAuto)),
			checkbox("Start at login", s.AtLogin, ToggleAtLogin),
			divided(single(Row{Title: "Quit", Action: Action{Verb: Quit}})),
		},
	)}
}

func noSandboxes(s State) string {
	if s.LiveErr != nil {
		return "Some sandboxes cannot be listed: run mcp-sandbox ps"
	}
	return "No sandbox is running"
}

// command returns a row that cannot be clicked while its work is under way.
func (s State) command(title, busyTitle string, action Action) Row {
	if s.Busy[action] {
		return Row{Key: title, Title: busyTitle}
	}
	return Row{Key: title, Title: title, Action: action}
}

// list returns the first rows, and a submenu with the rest.
func list(rows []Row, top int, moreFormat string, divide bool) []Group {
	var rest []Row
	if len(rows) > top {
		rows, rest = rows[:top-1], rows[top-1:]
	}
	return []Group{
		// Twice the room lets every row be replaced at once while the old rows' items rest.
		{Rows: rows, Room: 2 * top, Divided: divide},
		optional(len(rest) > 0, Row{Title: fmt.Sprintf(moreFormat, len(rest)), Rows: rest}),
	}
}

func single(row Row) Group {
	row.Key = "only"
	return Group{Rows: []Row{row}, Room: 1}
}

func optional(shown bool, row Row) Group {
	if !shown {
		return Group{Room: 1}
	}
	return single(row)
}

func checkbox(title string, checked bool, verb Verb) Group {
	group := single(Row{Title: title, Checked: checked, Action: Action{Verb: verb}})
	group.Checkboxes = true
	return group
}

func divided(group Group) Group {
	group.Divided = true
	return group
}
