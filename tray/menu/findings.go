package menu

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
)

const longestDetail = 72

// The keys in a finding's submenu. Findings take turns at the same items, and an item's submenu keeps the order in
// which its keys first came, so all kinds of finding use these, in this order.
const (
	keyFirstAction  = "first action"
	keySecondAction = "second action"
	keyWhere        = "where"
	keyWhat         = "what"
	keyWhy          = "why"
)

// Target stands for a in the actions of its row.
func Target(a manage.Attention) string {
	switch a.Kind {
	case manage.Unsandboxed, manage.Suspect:
		return a.Entry.ID()
	case manage.Process:
		return fmt.Sprintf("%s %s %s", a.Kind, a.Client, a.Entry.ID())
	case manage.OutOfStep:
		return string(a.Kind) + " " + a.Client
	case manage.Refused:
		return a.Name + " " + a.Refusal.ID()
	}
	return string(a.Kind) + " " + a.Name
}

func findingRows(s State) (rows []Row) {
	for _, a := range s.Verdict.Attention {
		client := guard.ClientName(a.Client)
		openLog := Row{Title: "Open log", Action: Action{Verb: OpenLog, Name: a.Name}}
		row := Row{Key: Target(a)}
		switch e := a.Entry; a.Kind {
		case manage.Unsandboxed, manage.Suspect:
			sandbox := s.command("Sandbox it", "Sandboxing…", Action{SandboxOne, row.Key, e.Name})
			if !e.Fixable {
				sandbox.Action = Action{}
			}
			row.Title = joined(e.Name, client, e.Problem())
			row.Rows = details(s.where(e.Path, e.Project), strings.Join(e.Command, " "), e.Reason,
				sandbox, s.command("Ignore", "Ignoring…", Action{Ignore, row.Key, e.Name}))
		case manage.Unreadable:
			if rest, ok := strings.CutPrefix(a.Detail, a.Name+":"); ok {
				a.Detail = "line " + rest
			}
			row.Title = joined(filepath.Base(a.Name), client, "cannot be read")
			row.Rows = details(s.where(a.Name, ""), "", a.Detail, Row{Title: "Sandbox it"}, Row{Title: "Ignore"})
		case manage.Process:
			what, remedy, _ := strings.Cut(a.Detail, "; ")
			row.Title = joined(a.Name, client, "running unsandboxed")
			row.Rows = details(s.where(e.Path, e.Project), "", what, Row{Title: "End it", Action: Action{EndBare, row.Key, a.Name}}, Row{Title: "Or " + remedy})
		case manage.OutOfStep: // a row would cut an administrator's command short
			row.Title = joined(a.Name, client, "out of step")
			row.Rows = details(a.Detail, "", "To see the fix, run: mcp-sandbox status", Row{Title: "Sandbox it"}, Row{Title: "Ignore"})
		case manage.Failing:
			if row.Title = joined(filepath.Base(a.Name), "failing"); e == nil { // it is no one server
				openLog.Action = Action{}
			}
			row.Rows = details(a.Detail, "", a.Command, openLog, Row{Title: "Its last error:"})
		case manage.ChangedTools: // no row approves: that needs the diff read
			row.Title = joined(a.Name) + " · " + a.Detail
			row.Rows = details("To accept them, run:", "", a.Command, Row{Title: "Show the changes", Action: Action{Verb: ShowChanges, Name: a.Name}}, openLog)
		case manage.Refused:
			continue
		}
		row.Title = "⚠ " + row.Title
		rows = append(rows, row)
	}
	return rows
}

// details returns a finding's submenu.
func details(where, command, reason string, first, second Row) []Row {
	first.Key, second.Key = keyFirstAction, keySecondAction
	rows := []Row{
		first,
		second,
		{Key: keyWhere, Title: plain.Cut(where, longestDetail)},
		{Key: keyWhat, Title: plain.Cut(cmp.Or(command, reason), longestDetail)},
	}
	if command != "" && reason != "" {
		rows = append(rows, Row{Key: keyWhy, Title: plain.Cut(reason, longestDetail)})
	}
	return rows
}

// where names the project too, unless the file's path does: one file can have the same name for several.
func (s State) where(path, project string) string {
	if project == "" || project != s.Home && strings.HasPrefix(path, project+string(filepath.Separator)) {
		return "In " + s.short(path)
	}
	return "For " + s.short(project) + ", in " + s.short(path)
}

func (s State) short(path string) string {
	if rest, ok := strings.CutPrefix(path, s.Home+string(filepath.Separator)); ok {
		return filepath.Join("~", rest)
	}
	return path
}
