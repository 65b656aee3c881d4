package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/assets/icons"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/installer/manage"
)

// searchFrom is the number of servers from which the list has a search box.
const searchFrom = 10

type overview struct {
	Icon            string
	Tone            tone
	Headline, Words string
	Paused          bool
	ToSandbox       int // how many entries sandbox-all would mend
	Attention       []attention
	EndAll          *control
	Notes           []note

	Total      int
	CanUndo    bool
	Searchable bool
	Search     string
	Clients    []clientRows
}

type clientRows struct {
	Name    string
	Servers []serverRow
}

type serverRow struct {
	ID, Name, Command string
	Reach             string // takes the place of Command if it is sandboxed
	Project           string
	Link              string // to its screen, if it has a policy
	State             pill
	Ends              *time.Time
	Control           *control
}

func (p *Page) overview(r *http.Request) (screen, error) {
	configs := guard.Look(p.dir)
	verdict := new(manage.Poller).Status(p.dir, configs)
	live, unread := running.List(p.dir)
	o := overview{
		Paused: verdict.Paused, Total: len(configs.Entries), CanUndo: configs.Sandboxed > 0,
		Search: r.FormValue("q"), Searchable: len(configs.Entries) >= searchFrom || r.FormValue("q") != "",
	}
	o.sum(verdict)
	if unread != nil {
		o.Notes = append(o.Notes, note{Text: explain(unread), Tone: bad})
	}
	if now := p.jobs.now(); now.Busy {
		o.Notes = append(o.Notes, note{now.Title + " is under way.", neutral, &control{Label: "Watch", Of: "it", Address: "job", Opens: true}})
	}
	for _, a := range verdict.Attention {
		// The verdict counts these, and each has its row below.
		if a.Entry != nil && a.Does == installer.Sandboxes {
			if o.ToSandbox++; a.Kind == manage.Unsandboxed {
				continue
			}
		}
		o.Attention = append(o.Attention, p.attentionOf(a))
	}
	failing, outside := map[string]bool{}, verdict.Of(manage.Process)
	for _, a := range verdict.Of(manage.Failing) {
		failing[a.Name] = true
	}
	if len(outside) > 1 {
		o.EndAll = endBare("End all", "that run outside a sandbox", outside...)
	}
	for _, e := range configs.Entries {
		o.add(guard.ClientName(e.Client), p.rowOf(e, failing[e.Policy], outside, live.Sandboxes))
	}
	// A sandbox that was started by hand, or whose entry has gone, is in no config.
	for _, s := range live.Sandboxes {
		if !slices.ContainsFunc(configs.Entries, func(e guard.Entry) bool { return e.Status == installer.Sandboxed && e.Policy == s.Name }) {
			o.Total++
			o.add(noConfig, serverRow{
				ID: key(s.ID), Name: s.Name, Command: s.Tier, State: stateOf(s.State), Ends: s.ExpiresAt, Link: address("server", "name", s.Name),
			})
		}
	}
	slices.SortFunc(o.Clients, func(a, b clientRows) int { return strings.Compare(a.Name, b.Name) })
	return screen{Name: "overview", Title: "Overview", Live: true, Data: o}, nil
}

const noConfig = "Not in any config"

// sum splits the verdict's one line into a headline and the rest.
func (o *overview) sum(v manage.Verdict) {
	o.Icon, o.Headline = string(v.Icon()), v.Summary()
	o.Tone = map[icons.Icon]tone{icons.Protected: good, icons.Attention: warn, icons.Paused: bad}[v.Icon()]
	if i := strings.IndexAny(o.Headline, ":,"); i >= 0 {
		rest := strings.TrimSpace(o.Headline[i+1:])
		o.Headline, o.Words = o.Headline[:i], strings.ToUpper(rest[:1])+rest[1:]+"."
	}
	if v.Icon() == icons.Protected && v.Sandboxed == 0 {
		o.Icon, o.Tone = "box", neutral
	}
}

func (o *overview) add(client string, row serverRow) {
	if !strings.Contains(strings.ToLower(fmt.Sprintln(client, row.Name, row.State.Text, row.Command, row.Reach)), strings.ToLower(strings.TrimSpace(o.Search))) {
		return
	}
	i := slices.IndexFunc(o.Clients, func(c clientRows) bool { return c.Name == client })
	if i < 0 {
		i, o.Clients = len(o.Clients), append(o.Clients, clientRows{Name: client})
	}
	o.Clients[i].Servers = append(o.Clients[i].Servers, row)
}

func (p *Page) rowOf(e guard.Entry, failing bool, outside []manage.Attention, live []running.Sandbox) serverRow {
	row := serverRow{ID: key(e.Client, e.Path, e.Project, e.Name), Name: e.Name, Command: p.short(strings.Join(e.Command, " ")), Project: p.short(e.Project)}
	switch e.Status {
	case installer.Unsandboxed:
		row.State = pill{"Not sandboxed", warn}
	case installer.Suspect:
		row.State = pill{"Suspect", warn}
	case installer.Exempt:
		row.State = pill{"Exempt, not sandboxed", neutral}
	case installer.Remote:
		row.State = pill{"Remote, not sandboxed", neutral}
	case installer.Sandboxed:
		row.State = pill{"Sandboxed", neutral}
		if e.Policy != "" {
			row.Link = address("server", "name", e.Policy)
		}
		if granted, err := policy.Effective(p.dir, e.Policy); err == nil { // its screen has the error
			row.Reach = granted.Reach(p.dir.Home)
		}
		if e.Disabled {
			row.State.Text = "Sandboxed, disabled"
		} else if failing {
			row.State = pill{"Failing", bad}
		}
		for _, s := range live {
			if s.Name == cmp.Or(e.Policy, e.Name) && startedBy(s, e.Client) && row.Ends == nil && (s.State != running.Asleep || row.State.Tone != bad) {
				row.State, row.Ends = stateOf(s.State), s.ExpiresAt
			}
		}
		row.State.Text = e.Caveat.After(row.State.Text)
	}
	if slices.ContainsFunc(outside, func(a manage.Attention) bool { return a.Entry.ID() == e.ID() }) {
		row.State, row.Ends, row.Reach = pill{"Running unsandboxed", warn}, nil, ""
	}
	if e.Status.Flagged() && e.Fix.Does == installer.Sandboxes {
		row.Control = sandboxOne(e)
	}
	return row
}

func startedBy(s running.Sandbox, client string) bool { return s.Client == "" || s.Client == client }

func stateOf(state running.State) pill {
	return map[running.State]pill{running.Running: {"Running", good}, running.Starting: {"Starting", good}, running.Asleep: {"Asleep", neutral}}[state]
}

func sandboxOne(e guard.Entry) *control {
	return &control{Label: "Sandbox", Of: e.Name, Address: address("sandbox-all", "entry", key(e.ID())), Opens: true}
}
