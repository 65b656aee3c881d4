package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer/manage"
)

// changeOf reads a form whose fields are named as the flags of allow and deny. One that the user types has "new-" before its name.
func (p *Page) changeOf(form url.Values) (c policy.Change, err error) {
	typed := func(field, suffix string) []string {
		if text := strings.TrimSpace(form.Get("new-" + field)); text != "" {
			return []string{text + suffix}
		}
		return form[field]
	}
	c = policy.Change{
		Hosts: typed("host", ""), Paths: typed("path", form.Get("use")), Env: typed("env", ""), Fetch: form["fetch"],
		Listen: form["listen"], Tools: form["tool"], SignIn: form.Has("sign-in"), OwnPages: form.Has("own-pages"),
		Project: policy.Access(form.Get("project")), Dir: p.dir.Home,
	}
	if !slices.Contains([]policy.Access{"", policy.Read, policy.Write}, c.Project) {
		return c, errors.New("the open project is shared to read or to write")
	}
	if form.Has("net") {
		err = c.Net.Set(form.Get("net"))
	}
	return c, errors.Join(err, c.Validate())
}

func (p *Page) deny(ctx context.Context, form url.Values) (reply, error) {
	change, err := p.changeOf(form)
	if err != nil {
		return reply{}, err
	}
	changed, err := manage.Deny(ctx, p.dir, form.Get("name"), change)
	return tell("Denied", changed), err
}

func (p *Page) allow(ctx context.Context, form url.Values) (reply, error) {
	name := form.Get("name")
	change, err := p.changeOf(form)
	if err != nil {
		return reply{}, err
	}
	if change.Net == network.Allowlist {
		reached, more, err := manage.Unlisted(p.dir, name, change)
		if err != nil {
			return reply{}, err
		}
		if len(reached) > 0 && !form.Has("chosen") {
			return ask(keepWhich(name, reached, more))
		}
		change.Reached = slices.DeleteFunc(reached, func(h network.Host) bool { return !slices.Contains(form["keep"], h.String()) })
	}
	return p.grant(ctx, "allow", form, change, nil)
}

// grant carries out a change, once the user has said yes to the very warnings that it has now. A yes posts to path.
func (p *Page) grant(ctx context.Context, path string, form url.Values, change policy.Change, warnings []string) (reply, error) {
	name := form.Get("name")
	risks, err := manage.Risks(p.dir, name, change)
	if err != nil {
		return reply{}, err
	}
	for _, risk := range risks {
		warnings = append(warnings, p.short(risk.What)+".", risk.Question)
		risk.Confirm(&change)
	}
	if asked := key(warnings, change.Confirmed); len(warnings) > 0 && form.Get("yes") != asked {
		again := maps.Clone(form)
		maps.DeleteFunc(again, func(field string, _ []string) bool { return strings.HasPrefix(field, "new-") }) // the script sends those again
		again.Set("yes", asked)
		return ask(question{Title: "Give " + name + " this access?", Lines: warnings, Yes: "Allow", Risky: true, Action: path + "?" + again.Encode()})
	}
	changed, err := manage.Allow(ctx, p.dir, name, change)
	if change.Net != "" {
		return tell("The network is set", changed), err
	}
	return tell("Allowed", changed), err
}

func keepWhich(name string, reached []network.Host, more bool) question {
	q := question{
		Title: "Limit " + name + " to listed hosts?", Lines: []string{"It has reached these. Some may be trackers that it does not need."},
		Yes: "Limit", Action: address("allow", "name", name, "net", string(network.Allowlist), "chosen", "1"),
	}
	if more {
		q.Lines = append(q.Lines, "It has reached more than were recorded, so a list may not suit it.")
	}
	for _, h := range reached {
		q.Keep = append(q.Keep, h.String())
	}
	return q
}

// tell says which policies were changed, and where the change does not hold.
func tell(verb string, changed manage.Changed) reply {
	var lines []string
	for _, s := range changed.Stored {
		line := fmt.Sprintf("%s for %s.", verb, s.Name)
		if s.Outdated {
			line += " Its sandbox is replaced as soon as no request is open."
		} else if s.Ended {
			line += " Its sandbox is ended, and the next request starts a fresh one."
		}
		lines = append(lines, line)
	}
	if len(changed.Others) > 0 {
		lines = append(lines, "Others of that name are as they were: "+strings.Join(changed.Others, ", "))
	}
	for _, entry := range changed.Beyond {
		lines = append(lines, fmt.Sprintf("This does not hold for %s, which runs under no stored policy.", entry))
	}
	return reply{Said: strings.Join(lines, "\n")}
}
