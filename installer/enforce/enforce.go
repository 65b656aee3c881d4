// Package enforce keeps the allow-lists of Claude Code, Codex, Gemini CLI and VS Code, so that those clients themselves refuse
// a server that is not sandboxed. It writes only the user's own files. For an administrator's it drafts the content.
package enforce

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// Keeper keeps one user's lists. On, Off and Sync need the lock on the configs.
type Keeper struct {
	State  state.Dir
	System clients.System
	// Scan returns what one client would start now.
	Scan   func(*clients.Client) (Found, error)
	BackUp func(*clients.File) error
	// Made has what overrides have made in the configs that hold them. A list may come to lie in that, or they in a list's.
	Made map[string]clients.Made
}

// method is how one client is made to refuse.
type method struct {
	id string
	// user is the list in the user's settings, if the client has one.
	user *userList
	// machine is the file that an administrator can install, if there is one.
	machine *machineFile
	// read returns the lists that the client obeys now.
	read func(*job) view
}

func methods() []method { return []method{claudeCode(), codex(), gemini(), vscode()} }

// Supports reports whether the client with that id has a list that can be kept.
func Supports(id string) bool {
	return slices.ContainsFunc(methods(), func(m method) bool { return m.id == id })
}

// job is one client, as one call finds it.
type job struct {
	Keeper
	method
	Found
	client *clients.Client
	record *record
}

// each scans the clients that wanted picks, and calls act for each. One that fails stops no other.
func (k Keeper) each(id string, wanted func(*job) bool, act func(*job) error) error {
	rec, err := loadRecord(k.State)
	if err != nil {
		return err
	}
	var failures []error
	for _, m := range methods() {
		j := &job{Keeper: k, method: m, record: rec}
		if j.client, err = clients.ByID(m.id); err != nil {
			return err
		}
		if id != "" && id != m.id || wanted != nil && !wanted(j) {
			continue
		}
		if j.Found, err = k.Scan(j.client); err == nil {
			err = act(j)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", j.client.Name, err))
		}
	}
	for i := 1; i < len(failures); i++ { // only the first one's hint would be shown
		failures[i] = errors.New(hint.Text(failures[i]))
	}
	return errors.Join(failures...)
}

func (j *job) on() bool { return j.record.Clients[j.id] != nil }

// active is also true of a client that is off, while a list of ours still binds it.
func (j *job) active() bool { return j.on() || j.installed() || j.unrecorded() != "" }

// unrecorded returns a file that has our list and is not on record, as after a sync from another machine, or "".
func (j *job) unrecorded() string {
	for _, path := range j.listFiles() {
		if !hasList(j.record.lists(j.id), path) && len(j.adopt(path).Items) > 0 {
			return path
		}
	}
	return ""
}

// On starts to keep the list of the client with that id, or for "" of each that is in use.
func (k Keeper) On(id string) error {
	return k.each(id, nil, func(j *job) error {
		paths := j.listFiles()
		if id == "" && len(paths) == 0 && len(j.Read) == 0 && !j.active() {
			return nil
		}
		if foreign := j.read(j).foreign; foreign != "" {
			if id == "" {
				return nil // the status says so
			}
			return errors.New(leftAlone(foreign))
		}
		if len(paths) == 0 && j.user != nil {
			paths = j.user.files(j.System)[:1]
		}
		lists := j.record.lists(j.id)
		for _, path := range paths {
			if !hasList(lists, path) {
				lists = append(lists, j.adopt(path))
			}
		}
		// Nothing is written unless every server that is to start can be listed.
		for _, l := range lists {
			if change, err := j.plan(l, true); err != nil || change.withheld != nil {
				return cmp.Or(err, change.withheld)
			}
		}
		j.record.Clients[j.id] = &keptClient{Lists: lists}
		if err := j.record.save(); err != nil {
			return err
		}
		return j.sync()
	})
}

// Off takes all that was added out of the user's lists.
func (k Keeper) Off(id string) error {
	return k.each(id, nil, func(j *job) error {
		lists := j.record.lists(j.id)
		for _, path := range j.listFiles() {
			if l := j.adopt(path); !hasList(lists, path) && len(l.Items) > 0 {
				lists = append(lists, l)
			}
		}
		for _, l := range lists {
			if err := j.write(l, false); err != nil {
				return err
			}
		}
		delete(j.record.Clients, j.id)
		return cmp.Or(j.record.save(), j.draft())
	})
}

// Sync brings the lists in step with the configs, and returns what the user must be told. A writer of configs calls it twice:
// with each Server.Next set before it writes, so that both commands start wherever it stops, and again when it is done.
func (k Keeper) Sync() (notes []string) {
	err := k.each("", (*job).active, func(j *job) error {
		failure := j.sync()
		now := j.read(j)
		// What only an administrator can mend is no reason to hold a change back.
		if j.on() && j.user != nil && !now.administered {
			for _, s := range j.Servers {
				if s.Next != nil && now.starts(s) && !now.starts(*s.Next) {
					s.CallOff(cmp.Or(failure, j.whyShutOut(now, *s.Next)))
				}
			}
		}
		for _, p := range j.lapses(now) {
			notes = append(notes, p.String())
		}
		return failure
	})
	if err != nil {
		notes = append(notes, "An allow-list could not be kept in step: "+hint.Text(err))
	}
	return notes
}

func (j *job) sync() error {
	var failure error
	for _, l := range j.record.lists(j.id) {
		failure = cmp.Or(failure, j.write(l, true))
	}
	return cmp.Or(failure, j.draft())
}

// listFiles returns the user's settings files that count: those that are kept, and those of each setup that is in use.
func (j *job) listFiles() (paths []string) {
	if j.user == nil {
		return nil
	}
	for _, l := range j.record.lists(j.id) {
		paths = append(paths, l.Path)
	}
	for _, path := range j.user.files(j.System) {
		// Claude Code's config may be there before the folder of its settings is.
		if dir := filepath.Dir(path); (peek.Exists(dir) || peek.Exists(dir+".json")) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
