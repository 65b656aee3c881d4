package web

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/installer/manage"
)

type refusalRow struct {
	ID, Subject, Why string
	When             string
	Grants           string // what Allow would give, if that is not what was tried
	Controls         []control
}

func (p *Page) refusalRowOf(r history.ServerRefusal) refusalRow {
	why := r.Why
	if r.Kind == history.Program && r.Grant != "" {
		why += " (to move it: " + r.Command(r.Server) + ")"
	}
	return refusalRow{refusalKey(r), p.short(r.Subject()), why, r.At.Local().Format("2 Jan, 15:04"), p.grantOf(r.Refusal), refusalControls(r)}
}

// grantOf names what one click would give, where that is more or other than what was tried.
func (p *Page) grantOf(r history.Refusal) string {
	switch {
	case !r.OneClick():
		return ""
	case r.Project:
		return "the open project, to read and write"
	case r.Kind == history.Path:
		return p.short(r.Grant) + ", to read and write"
	case r.Grant != r.What:
		return r.Grant
	}
	return ""
}

// refusalKey changes with what would be granted, so that a click grants only what was shown.
func refusalKey(r history.ServerRefusal) string { return key(r.Server, r.ID(), r.Command(r.Server)) }

func refusalControls(r history.ServerRefusal) (controls []control) {
	to := func(path string) string { return address(path, "name", r.Server, "refusal", refusalKey(r)) }
	if r.Command(r.Server) != "" && r.Kind != history.Program { // which takes a move to another backend
		controls = append(controls, control{Label: "Allow", Of: r.Subject(), Address: to("allow-refused")})
	}
	return append(controls, control{Label: "Dismiss", Of: r.Subject(), Address: to("dismiss"), Style: "slight"})
}

func (p *Page) refusalOf(form url.Values) (history.ServerRefusal, error) {
	standing := history.AllStanding(p.dir)
	i := slices.IndexFunc(standing, func(r history.ServerRefusal) bool {
		return r.Server == form.Get("name") && refusalKey(r) == form.Get("refusal")
	})
	if i < 0 {
		return history.ServerRefusal{}, errors.New("that refusal is no longer on record, so nothing was changed")
	}
	return standing[i], nil
}

func (p *Page) allowRefused(ctx context.Context, form url.Values) (reply, error) {
	r, err := p.refusalOf(form)
	if err != nil {
		return reply{}, err
	}
	if r.OneClick() {
		return reply{Said: fmt.Sprintf("%s is allowed %s.", r.Server, p.short(r.Grant))}, manage.AllowRefused(ctx, p.dir, r)
	}
	change := r.Change()
	if err := change.Validate(); err != nil {
		return reply{}, err
	}
	// A server chose this, where in a terminal the user would have to type it.
	return p.grant(ctx, "allow-refused", form, change, []string{
		fmt.Sprintf("%s asked for this itself. Allow it only if you expected that.", r.Server),
		"It is the same as: " + r.Command(r.Server),
	})
}

func (p *Page) dismiss(_ context.Context, form url.Values) (reply, error) {
	r, err := p.refusalOf(form)
	if err != nil {
		return reply{}, err
	}
	return reply{Said: "Dismissed. It is still refused."}, history.Dismiss(p.dir, r.Server, r.ID())
}
