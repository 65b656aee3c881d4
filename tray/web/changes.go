package web

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"mcp-sandbox/installer/manage"
)

type changes struct {
	Name, Summary string
	Diff          []diffLine
	Shown         string // the digest of Diff
	Again         bool   // the server has changed them since the user last looked
}

func review(name string) *control {
	return &control{Label: "Review", Of: "the changes of " + name, Address: address("changes", "name", name), Opens: true}
}

func (p *Page) changes(r *http.Request) (screen, error) {
	name := r.FormValue("name")
	pending, err := manage.Review(p.dir, name)
	if err != nil {
		return screen{}, err
	}
	diff := pending.Diff()
	c := changes{name, pending.Flag().String(), diffOf(strings.Split(diff, "\n")), key(diff), r.Form.Has("again")}
	return screen{Name: "changes", Title: "Changes of " + name, Data: c}, nil
}

// approve accepts the changes only if they are those that were shown.
func (p *Page) approve(ctx context.Context, form url.Values) (reply, error) {
	name := form.Get("name")
	pending, err := manage.Review(p.dir, name)
	if err != nil {
		return reply{}, err
	}
	if key(pending.Diff()) != form.Get("shown") {
		return reply{Go: address("changes", "name", name, "again", "1")}, nil
	}
	return reply{Go: address("server", "name", name)}, pending.Approve(ctx)
}
