package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"mcp-sandbox/installer"
	"mcp-sandbox/installer/guard"
	"mcp-sandbox/internal/progress"
)

// rewrite is a command that changes configs. The user sees its dry run first.
type rewrite struct {
	Path, Title, Words string
	Yes, Style         string
	Nothing            string // if there is nothing to do
	busy, done         string
	run                func(ctx context.Context, in *installer.Installer, sel installer.Selection, dryRun bool, report progress.Func) (*installer.Plan, error)
}

var sandboxAll = rewrite{
	Path: "sandbox-all", Title: "Sandbox your servers", Yes: "Sandbox", Style: "primary", busy: "Sandboxing", done: "Sandboxed",
	Words:   "Each entry is changed to start through a sandbox, and each server is then tried once. Your configs are backed up first.",
	Nothing: "No entry would change.",
	run: func(ctx context.Context, in *installer.Installer, sel installer.Selection, dryRun bool, report progress.Func) (*installer.Plan, error) {
		return in.SandboxAll(ctx, sel, installer.Options{DryRun: dryRun, Progress: report})
	},
}

var undo = rewrite{
	Path: "undo", Title: "Take servers out of their sandboxes", Yes: "Take out", Style: "danger", busy: "Restoring entries", done: "Entries restored",
	Words:   "Each entry gets its own command back, and then runs with all of your rights. Its grants and its data are kept.",
	Nothing: "No sandboxed entry was found.",
	run: func(ctx context.Context, in *installer.Installer, sel installer.Selection, dryRun bool, _ progress.Func) (*installer.Plan, error) {
		return in.Undo(ctx, sel, dryRun)
	},
}

type preview struct {
	rewrite
	Plan   planView
	Action string
	Again  bool // the configs have changed since the user last looked

	sel    installer.Selection
	digest string
}

// rehearse makes the dry run of the entry or the policy that the form names, or else of all. The selection that it
// returns takes in no entry that is added or changed later.
func (p *Page) rehearse(ctx context.Context, command rewrite, form url.Values) (preview, error) {
	v := preview{rewrite: command, Again: form.Has("again")}
	entries := slices.DeleteFunc(guard.Look(p.dir).Entries, func(e guard.Entry) bool {
		return form.Has("entry") && key(e.ID()) != form.Get("entry") || form.Has("name") && e.Policy != form.Get("name")
	})
	if form.Has("entry") || form.Has("name") {
		if len(entries) == 0 {
			return v, errors.New("that server's entry has changed or gone")
		}
		if v.sel.Names = []string{form.Get("name")}; form.Has("entry") {
			v.sel = entries[0].Selection()
			v.sel.Names = []string{entries[0].Name}
		}
	}
	var ids []string
	for _, e := range entries {
		ids = append(ids, e.ID())
	}
	if v.sel.Only == nil {
		v.sel.Only = func(s *installer.Server) bool {
			return slices.ContainsFunc(entries, func(e guard.Entry) bool { return e.Selection().Only(s) })
		}
	}
	plan, err := command.run(ctx, installer.New(p.dir), v.sel, true, nil)
	if err != nil {
		return v, err
	}
	v.Plan = p.planViewOf(plan, true)
	v.digest = key(ids, v.Plan.Rows, v.Plan.Diff)
	return v, nil
}

func (p *Page) preview(command rewrite) func(*http.Request) (screen, error) {
	return func(r *http.Request) (screen, error) {
		form := r.URL.Query()
		v, err := p.rehearse(r.Context(), command, form)
		form.Del("again")
		form.Set("shown", v.digest)
		v.Action = command.Path + "?" + form.Encode()
		return screen{Name: "preview", Title: command.Title, Data: v}, err
	}
}

// apply starts the command, if its dry run is still the one that was shown.
func (p *Page) apply(command rewrite) action {
	return func(ctx context.Context, form url.Values) (reply, error) {
		v, err := p.rehearse(ctx, command, form)
		if err != nil {
			return reply{}, err
		}
		if v.digest != form.Get("shown") {
			form.Del("shown")
			form.Set("again", "1")
			return reply{Go: command.Path + "?" + form.Encode()}, nil
		}
		return p.jobs.start(command.busy, command.done, func(ctx context.Context, report progress.Func) (planView, error) {
			plan, err := command.run(ctx, installer.New(p.dir), v.sel, false, report)
			if err != nil {
				return planView{}, err
			}
			return p.planViewOf(plan, false), nil
		})
	}
}
