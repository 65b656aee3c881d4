package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
)

// server has no policy in it, as that may hold a secret.
type server struct {
	Name, Program, Backend string
	Clients                string // those whose configs start it in a sandbox
	CannotStart            bool
	Notes                  []note
	Sandboxes              []sandboxRow
	Refusals               []refusalRow
	Reach                  reach
	Tools                  []manage.Tool
	Calls                  callsView
	Log                    []logLine
}

type sandboxRow struct {
	running.Sandbox
	Pill pill
}

func (p *Page) server(r *http.Request) (screen, error) {
	name := r.FormValue("name")
	shown, err := manage.Show(p.dir, name)
	if shown == nil {
		return screen{Live: true}, err
	}
	s := server{
		Name: name, Program: p.short(shown.Policy.Program), Backend: shown.Backend,
		Reach: p.reachOf(shown), Tools: shown.Tools, Calls: p.callsOf(name, r.FormValue("span")), Log: p.logOf(name),
	}
	live, unread := running.List(p.dir)
	for _, box := range live.Sandboxes {
		if box.Name == name {
			box.Client = cmp.Or(guard.ClientName(box.Client), "A client")
			s.Sandboxes = append(s.Sandboxes, sandboxRow{box, stateOf(box.State)})
		}
	}
	for _, refusal := range shown.Refused {
		s.Refusals = append(s.Refusals, p.refusalRowOf(history.ServerRefusal{Server: name, Refusal: refusal}))
	}
	if s.CannotStart = live.Paused || shown.Barred != ""; live.Paused {
		s.Notes = append(s.Notes, note{Text: "The kill switch is on, so no sandbox can start.", Tone: bad})
	}
	if shown.Barred != "" {
		s.Notes = append(s.Notes, note{Text: "It cannot start: " + shown.Barred, Tone: bad})
	}
	if plugin := shown.Policy.Plugin.Name; plugin != "" {
		s.Notes = append(s.Notes, note{Text: "It is part of the plugin " + plugin + ", whose hooks and commands run outside the sandbox.", Tone: neutral})
	}
	p.noteEntries(&s, shown)
	if shown.ToReview != nil {
		s.Notes = append(s.Notes, note{fmt.Sprintf("It has changes to review: %s.", *shown.ToReview), warn, review(name)})
	}
	if len(shown.Appeared) > 0 {
		s.Notes = append(s.Notes, note{Tone: warn, Text: "These appeared in its folders. Unless you made them, read them before a program runs them: " + strings.Join(shown.Appeared, ", ")})
	}
	for _, err := range []error{err, unread, shown.PinsErr} {
		if err != nil {
			s.Notes = append(s.Notes, note{Text: explain(err), Tone: bad})
		}
	}
	return screen{Name: "server", Title: name, Live: true, Data: s}, nil
}

// noteEntries says where the policy holds, whether its server works, and where one of its name runs without it.
func (p *Page) noteEntries(s *server, shown *manage.Server) {
	var clients []string
	configs := guard.Look(p.dir)
	for _, a := range new(manage.Poller).Status(p.dir, configs).Of(manage.Process, manage.Failing) {
		if a.Entry != nil && a.Entry.Policy == s.Name {
			row := p.attentionOf(a)
			s.Notes = append(s.Notes, note{fmt.Sprintf("%s %s.\n%s", row.Name, row.What, row.Detail), row.Tone, &row.Controls[0]})
		}
	}
	for _, e := range configs.Entries {
		switch client := guard.ClientName(e.Client); {
		case e.Status == installer.Sandboxed && e.Policy == s.Name:
			clients = append(clients, client)
		case (e.Status.Flagged() || e.Status == installer.Exempt) && (e.Name == s.Name || e.Policy == s.Name):
			s.Notes = append(s.Notes, note{Tone: warn, Text: fmt.Sprintf("In %s, %s is %s. Do not rely on anything below for it.", client, e.Name, e.Problem())})
		}
	}
	slices.Sort(clients)
	if s.Clients = strings.Join(slices.Compact(clients), ", "); s.Clients == "" {
		s.Notes = append(s.Notes, note{Text: "No config that was found starts a server with these grants.", Tone: neutral})
	}
	for _, other := range shown.Successors {
		open := &control{Label: "Open", Of: other, Address: address("server", "name", other), Opens: true}
		s.Notes = append(s.Notes, note{fmt.Sprintf("%s now has the grants of %s.", s.Name, other), neutral, open})
	}
}
