package web

import (
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
)

// attention is a row of what needs the user. It has controls where the page can mend it, and otherwise a command.
type attention struct {
	ID, Icon           string
	Tone               tone
	Name, What, Client string
	Detail             string
	Controls           []control
	Fix                installer.Fix
}

func (p *Page) attentionOf(a manage.Attention) attention {
	row := attention{Icon: "attention", Tone: warn, Name: p.short(a.Name), Client: guard.ClientName(a.Client), Detail: p.short(a.Detail)}
	row.What = map[manage.Kind]string{
		manage.Unsandboxed: "is not sandboxed", manage.Suspect: "cannot be relied on to be sandboxed", manage.Unreadable: "cannot be read",
		manage.Process: "is running outside a sandbox", manage.Failing: "is failing", manage.ChangedTools: "has changes to review",
		manage.Refused: "was refused", manage.OutOfStep: "is out of step",
	}[a.Kind]
	switch {
	case a.Refusal != nil:
		row.Icon, row.Tone, row.Controls = "refused", neutral, refusalControls(*a.Refusal)
		if grant := p.grantOf(a.Refusal.Refusal); grant != "" {
			row.Detail += ". Allow gives it " + grant
		}
	case a.Kind == manage.Process:
		row.Controls = []control{*endBare("End", a.Name, a)}
	case a.Changes != nil:
		row.Controls = []control{*review(a.Name)}
	case a.Entry != nil && a.Does == installer.Sandboxes:
		row.Controls = []control{*sandboxOne(*a.Entry)}
	case a.Kind == manage.Failing && a.Entry != nil:
		row.Tone, row.Controls = bad, []control{{Label: "See the log", Of: "of " + a.Name, Address: address("server", "name", a.Name) + "#log", Opens: true}}
	default:
		row.Fix = a.Fix
	}
	row.ID = key(a.Kind, a.Name, a.Client, a.Command, a.Detail)
	return row
}
