package web

import (
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer/manage"
)

// reach is what a server may reach and has reached, as `show` has it.
type reach struct {
	Files, Hosts, Variables, Other []grant
	Caveat                         string // on how its denied paths hold
	Net                            network.Mode
	Machine, Overruled             []string // the rules of the machine policy, and what they take from this server

	Recorded bool // its backend records what it reaches
	Reached  []grant
	More     bool
}

// grant is one thing that a server has, was denied or has reached.
type grant struct {
	What, Note string
	Denied     bool
	Control    *control
	reached    bool
}

// ID lets a row keep its place, and its button the focus, while others come and go.
func (g grant) ID() string { return key(g.What, g.Note, g.Denied, g.reached) }

// grants makes the rows of one server. Each row's pair is the field of a change, as changeOf reads it.
type grants struct{ server string }

func (g grants) held(what, note, field, value string) grant {
	return grant{What: what, Note: note, Control: &control{Label: "Deny", Of: what, Style: "slight", Address: address("deny", "name", g.server, field, value)}}
}

func (g grants) denied(what, label, field, value string) grant {
	return grant{What: what, Denied: true, Control: &control{Label: label, Of: what, Style: "slight", Address: address("allow", "name", g.server, field, value)}}
}

func (p *Page) reachOf(s *manage.Server) reach {
	g := grants{s.Name}
	r := reach{
		Files: g.files(s, p.short), Variables: g.variables(s), Other: g.other(s.Policy),
		Net: s.Policy.Net, Recorded: s.Policy.Traits().Egress, More: s.ReachedMore,
		Machine: s.Policy.System.Rules(), Overruled: s.Policy.Overruled,
	}
	if s.PathRules != nil && s.PathRules.Unchecked != "" {
		r.Caveat = "Here, denied paths hold when a request is delivered, and not at every moment: " + s.PathRules.Unchecked
	}
	for _, h := range s.Hosts {
		r.Hosts = append(r.Hosts, g.held(h.String(), "", "host", h.String()))
	}
	if s.Policy.VariableHosts && r.Net != network.None {
		r.Hosts = append(r.Hosts, grant{What: "The hosts in its variables"})
	}
	for _, h := range s.Policy.DeniedHosts {
		r.Hosts = append(r.Hosts, g.denied(h.String(), "Allow", "host", h.String()))
	}
	for _, h := range s.Reached {
		row := grant{What: h.String(), Denied: s.Policy.Denies(h)}
		if !row.Denied {
			if !h.LooksLocal() {
				h.Port = 0 // or it could go on by another port
			}
			row = g.held(row.What, "", "host", h.String())
		}
		row.reached = true
		r.Reached = append(r.Reached, row)
	}
	return r
}

func (g grants) files(s *manage.Server, short func(string) string) (rows []grant) {
	p, use := s.Policy, map[bool]string{true: "read only", false: "read and write"}
	for _, share := range s.Shares {
		rows = append(rows, g.held(short(share.Path), use[share.ReadOnly], "path", share.Path))
	}
	if p.Code != "" && !slices.ContainsFunc(s.Shares, func(share policy.Share) bool { return share.Path == p.Code }) {
		rows = append(rows, grant{What: short(p.Code), Note: "its own code"})
	}
	if access := p.ProjectAccess(); access != "" {
		rows = append(rows, g.held("The open project", use[access == policy.Read]+", without its secret files", "project", string(policy.Write)))
	} else if p.OpenProject == policy.Denied {
		rows = append(rows, g.denied("The open project", "Allow reading", "project", string(policy.Read)))
	}
	for _, c := range p.Copies {
		rows = append(rows, g.held(short(c.Path), "a copy", "path", c.Path))
	}
	for _, c := range p.CopiedByName() {
		rows = append(rows, grant{What: c.InWords(), Note: "a copy"})
	}
	if p.Git {
		rows = append(rows, grant{What: ".git in its folders", Note: use[false]})
	}
	for _, path := range p.DeniedPaths {
		// To lift the denial of a path is to share it. A pattern only stops being hidden.
		label := "Allow reading"
		if strings.ContainsAny(path, "*?[") {
			label = "Lift"
		}
		rows = append(rows, g.denied(short(path), label, "path", path+":ro"))
	}
	return rows
}

func (g grants) variables(s *manage.Server) (rows []grant) {
	v := s.Policy.Variables
	for _, name := range slices.Concat(slices.DeleteFunc(slices.Clone(s.Policy.Env), v.Settles), v.Passed) {
		var notes []string
		for _, route := range s.SecretsOutside {
			if route.Key == name {
				notes = append(notes, fmt.Sprint("kept outside, and put in for ", route.Host))
			}
		}
		if slices.Contains(s.SecretsInside, name) {
			notes = append(notes, "a secret that the server holds")
		}
		rows = append(rows, g.held(name, strings.Join(notes, "; "), "env", name))
	}
	for _, name := range v.Fetch {
		rows = append(rows, g.held(name, "fetched from your vault", "fetch", name))
	}
	for _, name := range v.Denied {
		rows = append(rows, g.denied(name, "Allow", "env", name))
	}
	return rows
}

func (g grants) other(p *policy.Policy) (rows []grant) {
	for _, port := range p.Listen {
		rows = append(rows, g.held(fmt.Sprint("Port ", port), "programs on this machine may connect to it", "listen", fmt.Sprint(port)))
	}
	if p.SignIn {
		rows = append(rows, g.held("Sign-in", "it may open pages of its hosts in your browser", "sign-in", "1"))
	}
	if p.OwnPages {
		rows = append(rows, g.held("Its own pages", "it may show them in your browser", "own-pages", "1"))
	}
	if p.Setup != "" {
		rows = append(rows, grant{What: "A setup command", Note: "it runs first, with an open network"})
	}
	return rows
}
