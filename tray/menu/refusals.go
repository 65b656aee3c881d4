package menu

import (
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
)

const topRefusals = 3

func refusalRows(s State) (rows []Row) {
	for _, a := range s.Verdict.Of(manage.Refused) {
		r := *a.Refusal
		allow := s.command("Allow "+ending(r.Grant, longestDetail), "Allowing…", Action{Allow, Target(a), r.Server})
		if !r.OneClick() {
			allow = Row{Title: "Only the command below allows this"}
		}
		allow.Key = "allow"
		subject := ending(r.What, 2*longestName)
		if r.Kind == history.Page || r.Kind == history.OwnPage {
			subject = "a page on " + subject
		}
		rows = append(rows, Row{
			Key:   Target(a),
			Title: "⊘ " + joined(r.Server) + " · refused " + subject,
			Rows: []Row{
				allow,
				s.command("Dismiss", "Dismissing…", Action{Dismiss, Target(a), r.Server}),
				{Key: "why", Title: plain.Cut("Why: "+r.Why, 2*longestDetail)},
				{Key: "command", Title: plain.Cut(a.Command, 2*longestDetail)},
			},
		})
	}
	return rows
}

// ending cuts from the front, since it is the end of a host's name that says whose it is.
func ending(text string, limit int) string {
	line := []rune(plain.Line(text))
	if len(line) <= limit {
		return string(line)
	}
	return "…" + string(line[len(line)-limit+1:])
}
