// Package add adds servers to clients, sandboxed from their first byte. Preview says what a request would do and what
// it still needs, and Add carries it out. Neither prints, and neither returns a secret.
package add

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/newentry"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/add/paste"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// MaxText bounds Request.Text, in bytes.
const MaxText = paste.MaxSize

// Request is what the user asks for: a Name and a Command, or pasted Text.
type Request struct {
	// Name renames Text's one server, or picks one of several.
	Name    string
	Command []string
	Text    []byte
	Source  string // where Text is from, for messages
	Line    int    // if not 0, only the block of Text that begins at this line, or next after it, counts

	Clients []string // ids
	Config  string   // a file of the one client's, if not its usual one
	// Dir is the folder that relative paths start from. Without one, a relative script is refused.
	Dir string

	// Env and Args set whole values, which are never taken for placeholders. Arguments count from 1. An empty value
	// takes the variable or the argument out.
	Env  map[string]string
	Args map[int]string
	// Answers has a value for each Blank, by ID. An empty one takes its variable or its argument out.
	Answers map[string]string

	Options installer.Options
}

// Outcome is what a request would do, or did.
type Outcome struct {
	*installer.Plan
	// Blanks are those that have no answer yet.
	Blanks []Blank `json:"blanks"`
	// FromEnvironment names the variables of the user's whose values the entries refer to. Show them before a start.
	FromEnvironment []string `json:"from_environment,omitempty"`
}

// Preview plans a request. It installs, starts and writes nothing.
func Preview(ctx context.Context, in *installer.Installer, r Request) (*Outcome, error) {
	r.Options.DryRun = true
	return Add(ctx, in, r)
}

// Add installs and starts each server in its sandbox, and then writes its entry to every client. With an error, all
// configs are as they were.
func Add(ctx context.Context, in *installer.Installer, r Request) (*Outcome, error) {
	targets, err := r.targets(in.System())
	if err != nil {
		return nil, err
	}
	block, err := r.read()
	if err != nil {
		return nil, err
	}
	f := &filler{Request: r, system: in.System(), targets: targets, inputs: block.Inputs, notes: block.Notes, blanks: []Blank{}}
	servers, err := f.complete(block.Servers)
	if err != nil {
		return nil, err
	}
	if len(f.blanks) > 0 && !r.Options.DryRun {
		return nil, Unanswered(f.blanks)
	}
	var additions []installer.Addition
	for _, target := range targets {
		if err := r.checkFree(in, target, servers); err != nil {
			return nil, err
		}
		for _, s := range servers {
			s.Secrets, s.Unfinished = f.secrets, len(f.blanks) > 0
			additions = append(additions, installer.Addition{Source: target, Server: s})
		}
	}
	plan, err := in.SandboxNew(ctx, additions, r.Options)
	if err != nil {
		return nil, hint.With(errors.New(f.scrub(err.Error())), "%s", f.scrub(hint.Of(err)))
	}
	f.annotate(plan, servers)
	outcome := &Outcome{plan, f.blanks, slices.Compact(slices.Sorted(slices.Values(f.referred)))}
	if r.Options.DryRun {
		plan.Notes = append(plan.Notes, outcome.EnvironmentNote()...)
	}
	return outcome, nil
}

// EnvironmentNote is FromEnvironment as a line, or none. A preview has it among its notes.
func (o *Outcome) EnvironmentNote() []string {
	if len(o.FromEnvironment) == 0 {
		return nil
	}
	return []string{"From your environment it gets " + strings.Join(o.FromEnvironment, ", ") + "."}
}

// targets returns the configs to add to. One that two of the clients read comes once.
func (r Request) targets(s clients.System) (targets []clients.Source, err error) {
	if len(r.Clients) == 0 {
		return nil, errors.New("no client is named")
	}
	if r.Config != "" && len(r.Clients) > 1 {
		return nil, errors.New("a config that you name is one client's")
	}
	for _, id := range r.Clients {
		c, err := clients.ByID(id)
		if err != nil {
			return nil, err
		}
		target := clients.Source{Client: c, Path: newentry.Place(s, c), Scope: clients.User}
		if r.Config != "" {
			path, err := filepath.Abs(r.Config)
			if err != nil {
				return nil, err
			}
			target = c.Named(s, path)
		}
		if target.Scope == clients.Project && !r.Options.Tracked && !r.Options.Portable && configfile.Tracked(target.Path) {
			return nil, hint.With(fmt.Errorf("%s:1: git tracks it, and the path to mcp-sandbox would reach your teammates", target.Path),
				"--portable writes an entry that the team can share, and --tracked one for this machine")
		}
		if !slices.ContainsFunc(targets, func(t clients.Source) bool { return peek.Resolved(t.Path) == peek.Resolved(target.Path) }) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

// checkFree refuses a name that is in the file, or that the client has for every project, since one entry would hide the other.
func (r Request) checkFree(in *installer.Installer, target clients.Source, servers []newentry.Server) error {
	sel := installer.Selection{Client: target.Client.ID}
	if r.Config != "" {
		if sel.Config = target.Path; !peek.Exists(target.Path) {
			return nil
		}
	}
	report, err := in.Scan(sel)
	if err != nil {
		return err
	}
	for _, file := range report.Files {
		for _, has := range file.Servers {
			if has.Project == target.Project && slices.ContainsFunc(servers, func(s newentry.Server) bool { return s.Name == has.Name }) {
				return hint.With(fmt.Errorf("%s already has a server %q, in %s", target.Client.Name, has.Name, file.Path),
					"give the new one another name, or remove that entry")
			}
		}
	}
	return nil
}

// annotate adds what the user should know of how each entry differs from what they gave.
func (f *filler) annotate(plan *installer.Plan, servers []newentry.Server) {
	plan.Notes = slices.Insert(plan.Notes, 0, f.notes...)
	for _, file := range plan.Files {
		client, _ := clients.ByID(file.Client)
		config := clients.ReadOrEmpty(f.system, file.Path, client)
		for _, step := range file.Steps {
			s := servers[slices.IndexFunc(servers, func(s newentry.Server) bool { return s.Name == step.Name })]
			var left []string
			for _, v := range s.Other {
				if !newentry.Keeps(config, v.Key) {
					left = append(left, v.Key)
				} else if v.Key == "env_vars" {
					for _, item := range v.Children() {
						f.referred = append(f.referred, cmp.Or(item.Text(), item.Get("name").Text()))
					}
				}
			}
			if s.Cwd != "" && !config.Layout().Cwd {
				left = append(left, "cwd")
			}
			if len(f.blanks) > 0 {
				step.Notes = nil // they may be about a placeholder
			}
			if len(left) > 0 {
				step.Notes = append(step.Notes, "its entry goes without "+strings.Join(left, ", "))
			}
			if step.Status == installer.Remote {
				step.Notes = append(step.Notes, "it is a remote server: nothing of it runs here, so there is nothing to sandbox, and it was not tried")
			}
			step.Reach, step.Reason = f.scrub(step.Reach), f.scrub(step.Reason)
			for _, texts := range [][]string{step.Notes, step.Command} {
				for i, text := range texts {
					texts[i] = f.scrub(text)
				}
			}
		}
	}
}

// Unanswered is the error for blanks that nobody can be asked about.
func Unanswered(blanks []Blank) error {
	var what, flags []string
	for _, b := range blanks {
		if flag := b.Flag + "=..."; !slices.Contains(flags, flag) {
			what, flags = append(what, b.Label), append(flags, flag)
		}
	}
	return hint.With(fmt.Errorf("%s needs a value for %s", cmp.Or(blanks[0].Server, "the server"), strings.Join(what, ", and for ")),
		"run this in a terminal to be asked, or give %s", strings.Join(flags, " "))
}
