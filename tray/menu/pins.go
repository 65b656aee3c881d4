package menu

import "mcp-sandbox/internal/plain"

// pinRows stand among the findings, so their submenus have a finding's keys. None approves: that needs the diff read.
func pinRows(s State) (rows []Row) {
	for _, flag := range s.Pins {
		rows = append(rows, Row{
			Key:   "pins " + flag.Name,
			Title: "⚠ " + joined(flag.Name) + " · " + flag.String(),
			Rows: []Row{
				{Key: keyFirstAction, Title: "Show the changes", Action: Action{Verb: ShowChanges, Name: flag.Name}},
				{Key: keySecondAction, Title: "Open log", Action: Action{Verb: OpenLog, Name: flag.Name}},
				{Key: keyWhere, Title: "To accept them, run:"},
				{Key: keyWhat, Title: plain.Line("mcp-sandbox approve " + flag.Name)},
			},
		})
	}
	return rows
}
