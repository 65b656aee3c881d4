package menu

import (
	"cmp"
	"path/filepath"
	"strings"

	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/plain"
)

const longestDetail = 72

func findingRows(s State) []Row {
	var rows []Row
	for _, e := range s.Guard.Flagged {
		sandbox := s.command("Sandbox it", "Sandboxing…", Action{SandboxOne, e.ID(), e.Name})
		if !e.Fixable {
			sandbox.Action = Action{}
		}
		rows = append(rows, Row{
			Key:   e.ID(),
			Title: "⚠ " + joined(e.Name, guard.ClientName(e.Client), e.Verdict()),
			Rows: s.details(e.Path, strings.Join(e.Command, " "), e.Reason,
				sandbox, s.command("Ignore", "Ignoring…", Action{Ignore, e.ID(), e.Name})),
		})
	}
	for _, u := range s.Guard.Unreadable {
		reason := u.Reason
		if rest, ok := strings.CutPrefix(reason, u.Path+":"); ok {
			reason = "line " + rest
		}
		rows = append(rows, Row{
			Key:   u.Path,
			Title: "⚠ " + joined(filepath.Base(u.Path), guard.ClientName(u.Client), "cannot be read"),
			Rows:  s.details(u.Path, "", reason, Row{Key: "Sandbox it", Title: "Sandbox it"}, Row{Key: "Ignore", Title: "Ignore"}),
		})
	}
	return rows
}

// details returns a finding's submenu. All have the same keys in the same order, as they share items.
func (s State) details(path, command, reason string, sandbox, ignore Row) []Row {
	if rest, ok := strings.CutPrefix(path, s.Home+string(filepath.Separator)); ok {
		path = filepath.Join("~", rest)
	}
	rows := []Row{
		sandbox,
		ignore,
		{Key: "path", Title: plain.Cut("In "+path, longestDetail)},
		{Key: "what", Title: plain.Cut(cmp.Or(command, reason), longestDetail)},
	}
	if command != "" && reason != "" {
		rows = append(rows, Row{Key: "why", Title: plain.Cut(reason, longestDetail)})
	}
	return rows
}
