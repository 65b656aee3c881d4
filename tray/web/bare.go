package web

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"mcp-sandbox/installer/bare"
	"mcp-sandbox/installer/manage"
)

// endBare returns the control that ends these servers, which are running outside a sandbox.
func endBare(label, of string, items ...manage.Attention) *control {
	var pairs []string
	for _, a := range items {
		for _, process := range a.Running {
			pairs = append(pairs, "process", key(process.String()))
		}
	}
	return &control{Label: label, Of: of, Address: address("end", pairs...), Style: "danger"}
}

// end looks for the processes again, and ends only those that the form names.
func (p *Page) end(ctx context.Context, form url.Values) (reply, error) {
	found, err := manage.FindBare(p.dir)
	found = slices.DeleteFunc(found, func(process bare.Process) bool { return !slices.Contains(form["process"], key(process.String())) })
	if len(found) == 0 {
		return reply{Said: "That has ended already."}, err
	}
	if !form.Has("yes") {
		form.Set("yes", "1")
		return ask(question{
			Title: "End what runs outside a sandbox?", Yes: "End", Risky: true, Action: "end?" + form.Encode(),
			Lines: []string{names(found) + ".", "A call that is under way fails. Restart the client to get the server back, which is in a sandbox only if its entry is."},
		})
	}
	ended, failed := bare.End(ctx, found)
	return reply{Said: fmt.Sprintf("Ended %s.", names(ended))}, errors.Join(err, failed)
}

// stillOutside warns of the servers that run outside a sandbox whatever their entries say now.
func (p *Page) stillOutside() []note {
	found, _ := manage.FindBare(p.dir) // the verdict has the error
	if found = slices.DeleteFunc(found, func(process bare.Process) bool { return process.Exempt }); len(found) == 0 {
		return nil
	}
	return []note{{Text: "Running outside a sandbox now: " + names(found) + ".", Tone: warn}}
}

func names(processes []bare.Process) string {
	var all []string
	for _, process := range processes {
		all = append(all, process.String())
	}
	return strings.Join(all, ", ")
}
