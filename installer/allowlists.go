package installer

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer/enforce"
)

// This file tells package enforce what each client starts, and what it is about to.

// Enforce starts or stops keeping the allow-list of the client with that id, or for "" of all. It returns what the lists then
// do, also with an error about some of them.
func (in *Installer) Enforce(ctx context.Context, client string, on bool) (*enforce.Status, error) {
	unlock, err := in.state.Lock(ctx, configsLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	sc, err := in.newScanner()
	if err != nil {
		return nil, err
	}
	keeper := sc.keeper(nil)
	if on {
		err = keeper.On(client)
	} else if err = keeper.Off(client); len(keeper.Made) > 0 {
		for path, made := range keeper.Made {
			sc.record.Amended[path] = amendedFile{sc.record.Amended[path].Client, made}
		}
		err = cmp.Or(err, in.saveRecord(sc.record))
	}
	status, unread := keeper.Status(client)
	return status, cmp.Or(err, unread)
}

// AllowLists returns what reads the clients' allow-lists. Enforce changes them.
func (in *Installer) AllowLists() (enforce.Keeper, error) {
	sc, err := in.newScanner()
	if err != nil {
		return enforce.Keeper{}, err
	}
	return sc.keeper(nil), nil
}

// keepLists brings the allow-lists in step, and returns what the user must be told. Every command that changes what may start
// ends with it. Before a file is written it gets that file's plan, and calls off each step that would shut its server out.
func (sc *scanner) keepLists(coming *FilePlan) (notes []string) { return sc.keeper(coming).Sync() }

func (sc *scanner) keeper(coming *FilePlan) enforce.Keeper {
	made := map[string]clients.Made{}
	for path, file := range sc.record.Amended {
		made[path] = file.Made
	}
	return enforce.Keeper{
		State: sc.state, System: sc.system, Made: made,
		Scan:   func(c *clients.Client) (enforce.Found, error) { return sc.listable(c, coming) },
		BackUp: func(file *clients.File) error { _, err := sc.backUp(file); return err },
	}
}

// listable scans one client by itself, so that it gets the files which it shares with another.
func (sc *scanner) listable(c *clients.Client, coming *FilePlan) (enforce.Found, error) {
	report, err := sc.scan(Selection{Client: c.ID})
	if err != nil {
		return enforce.Found{}, err
	}
	found := enforce.Found{Looked: report.Looked}
	for _, f := range report.Files {
		if f.Error == "" {
			found.Read = append(found.Read, f.Path)
		} else if f.Scope == clients.User {
			found.Unread = f.Error
		}
	}
	for _, s := range report.servers() {
		found.Servers = append(found.Servers, sc.listed(s))
		if s.original != nil && s.Status == Exempt { // its original runs too
			found.Servers = append(found.Servers, sc.asListed(s.original, nil, s.original.entry.Command))
		}
	}
	if coming == nil {
		return found, nil
	}
	for _, step := range coming.Steps {
		shared := func(s *Server) bool { return step.edit != nil && s.id() == step.server.id() }
		if next := sc.listedAfter(step); next != nil && (coming.Client == c.ID || slices.ContainsFunc(report.servers(), shared)) {
			now := sc.listed(step.server)
			now.Next, now.CallOff = next, step.leave
			found.Servers = append(found.Servers, now)
		}
	}
	return found, nil
}

// listed returns what the client starts for a server now.
func (sc *scanner) listed(s *Server) enforce.Server {
	var o *clients.Override
	command := s.entry.Command
	if s.original != nil {
		o = s.original.entry.Override
		command = o.Entry.Command
	}
	l := sc.asListed(s, o, command)
	l.Accepted = s.Status == Exempt || s.Undone
	switch {
	case !s.Status.Flagged(), s.Undone, s.Status == Unsandboxed && o != nil:
	case l.Bridged:
		l.Standing = enforce.Keep
	default:
		l.Standing = enforce.Refuse
	}
	return l
}

// listedAfter returns what the client will start once the step is written, or nil if that is nothing new.
func (sc *scanner) listedAfter(step *Step) *enforce.Server {
	switch s := step.server; {
	case step.edit != nil:
		return new(sc.asListed(s, nil, step.edit.Command))
	case step.amend == nil:
	case step.amend.Command != nil:
		return new(sc.asListed(s, s.entry.Override, step.amend.Command))
	case step.Result == Restored || step.Status == Sandboxed:
		s = cmp.Or(s.original, s)
		return new(sc.asListed(s, nil, s.entry.Command))
	}
	return nil
}

// asListed returns a server that is to start with that command, from its override o or for nil from its own entry.
func (sc *scanner) asListed(s *Server, o *clients.Override, command []string) enforce.Server {
	e, prefix := s.entry, sc.prefixOf(s.file, command)
	l := enforce.Server{
		Name: s.Name, Command: command, Masked: s.maskWords(command), URL: e.URL(), Project: s.Project, OwnName: s.Name, OwnCommand: s.Command,
		Standing: enforce.Admit, Disabled: s.Disabled, Bridged: prefix != nil && (prefix.ours || prefix.byName()),
	}
	if e.Plugin != nil {
		l.OwnCommand = s.file.Foresee(sc.system, e, s.Command).Command
	}
	switch {
	case o != nil:
		l.Name, l.From = o.Name, o.Path
	case e.Plugin != nil:
		l.Plugin, l.Command = e.Plugin.ID, s.file.Foresee(sc.system, e, command).Command
		if l.Masked = s.maskWords(l.Command); strings.Contains(strings.Join(command, " "), "${user_config.") {
			l.Masked = make([]string, len(l.Command)) // any setting may be a secret
		}
	case s.file.Scope.Rewritable():
		l.From = s.file.Path
	}
	return l
}
