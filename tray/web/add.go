package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/add"
	"mcp-sandbox/internal/progress"
)

// The pasted block and the answers stay in the browser's form, which sends them at each step. None is ever sent back.

// addForm has the clients that have a config on this machine, and the others.
type addForm struct{ Found, Others []*clients.Client }

type addPreview struct {
	Plan   planView
	Blanks []add.Blank
	Shown  string // the digest of what it may reach
}

func (p *Page) addForm(*http.Request) (screen, error) {
	report, err := installer.New(p.dir).Scan(installer.Selection{})
	if err != nil {
		return screen{}, err
	}
	var form addForm
	for _, c := range clients.All() {
		if slices.ContainsFunc(report.Files, func(f *installer.File) bool { return f.Client == c.ID }) {
			form.Found = append(form.Found, c)
		} else {
			form.Others = append(form.Others, c)
		}
	}
	return screen{Name: "add", Title: "Add a server", Data: form}, nil
}

func requestOf(form url.Values) (add.Request, error) {
	r := add.Request{Text: []byte(form.Get("text")), Name: strings.TrimSpace(form.Get("server")), Clients: form["client"], Answers: map[string]string{}}
	r.Options.RewriteOnly = form.Has("rewrite-only")
	if len(r.Clients) == 0 {
		return r, errors.New("choose at least one client")
	}
	for field := range form {
		if id, ok := strings.CutPrefix(field, "answer "); ok {
			r.Answers[id] = strings.TrimSpace(form.Get(field))
		}
	}
	return r, nil
}

// reachIn has a line for what each of a plan's servers may reach.
func reachIn(plan planView) (lines []string) {
	for _, row := range plan.Rows {
		if line := row.Name + " may reach: " + row.Reach + "."; row.Reach != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *Page) previewAdd(ctx context.Context, form url.Values) (reply, error) {
	request, err := requestOf(form)
	if err != nil {
		return reply{}, err
	}
	request.Answers = nil // they are to an earlier preview, which this one replaces
	outcome, err := add.Preview(ctx, installer.New(p.dir), request)
	if err != nil {
		return reply{}, err
	}
	plan := p.planViewOf(outcome.Plan, true)
	html, err := render("add", "preview", addPreview{plan, outcome.Blanks, key(reachIn(plan))})
	return reply{Preview: html}, err
}

func (p *Page) add(ctx context.Context, form url.Values) (reply, error) {
	request, err := requestOf(form)
	if err != nil {
		return reply{}, err
	}
	outcome, err := add.Preview(ctx, installer.New(p.dir), request)
	if err != nil {
		return reply{}, err
	}
	// An answer may name a folder or a host.
	if reach := reachIn(p.planViewOf(outcome.Plan, true)); key(reach) != form.Get("shown") {
		return ask(question{Title: "Your answers change what it may reach", Lines: reach, Yes: "Add", Action: address("add", "shown", key(reach))})
	}
	return p.jobs.start("Adding", "Added", func(ctx context.Context, report progress.Func) (planView, error) {
		request.Options.Progress = report
		outcome, err := add.Add(ctx, installer.New(p.dir), request)
		if err != nil {
			return planView{}, err
		}
		return p.planViewOf(outcome.Plan, false), nil
	})
}
