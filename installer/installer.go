// Package installer judges the entries of clients' configs, and rewrites them to launch through the bridge and
// back. Each change is first a Plan, which is then printed or applied. It may import clients, bridge and internal
// packages, and never talks to an engine itself.
package installer

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Installer works on one user's configs. It keeps nothing between calls, and may be used concurrently.
type Installer struct {
	state  state.Dir
	system clients.System
	// self is the CLI that is running, or the one beside the running tray.
	self    string
	environ []string
	// connect returns the bridge, as one migration is to see it.
	connect func() sandboxes
}

// New returns the installer of the user who owns dir.
func New(dir state.Dir) *Installer {
	in := &Installer{state: dir, system: clients.Host(dir.Home), self: ownCLI(), environ: os.Environ()}
	in.connect = func() sandboxes { return &realSandboxes{Installer: in} }
	return in
}

// Here returns an installer that also looks at the project around the working directory.
func (in *Installer) Here() *Installer {
	here := *in
	if dir, err := os.Getwd(); err == nil {
		here.system = in.system.From(dir)
	}
	return &here
}

// Selection narrows a command. The zero value selects everything.
type Selection struct {
	Client string   // a client's id
	Config string   // one file
	Names  []string // names of entries, or of their policies
	// Only narrows it further. It is asked under the lock, for callers that chose from an earlier scan.
	Only func(*Server) bool
}

// RowKey tells an entry, as a scan saw it, from others of its name in its file.
func RowKey(project, entryFingerprint string) string {
	return fingerprint([]string{project, entryFingerprint})
}

// Row narrows sel to the entry with that RowKey, for a caller in another process. An empty key changes nothing.
func (sel Selection) Row(key string) Selection {
	if key != "" {
		sel.Only = func(s *Server) bool { return RowKey(s.Project, s.Fingerprint) == key }
	}
	return sel
}

func (sel Selection) has(s *Server) bool {
	if sel.Only != nil && !sel.Only(s) {
		return false
	}
	return len(sel.Names) == 0 || slices.Contains(sel.Names, s.Name) || s.Policy != "" && slices.Contains(sel.Names, s.Policy)
}

// check refuses a name that selects nothing, before anything is changed.
func (sel Selection) check(report *Report) error {
	for _, name := range sel.Names {
		one := Selection{Names: []string{name}}
		if slices.ContainsFunc(report.Files, func(f *File) bool { return slices.ContainsFunc(f.Servers, one.has) }) {
			continue
		}
		problems := []string{fmt.Sprintf("no server is called %q", name)}
		for _, f := range report.Files {
			if f.Error != "" {
				problems = append(problems, f.Error)
			}
		}
		return hint.With(errors.New(strings.Join(problems, "; ")), "mcp-sandbox scan lists the names")
	}
	return nil
}

func (in *Installer) find(sel Selection, rec *record) (clients.Found, error) {
	system := in.system
	system.Configs = rec.configs()
	all := clients.All()
	var client *clients.Client
	if sel.Client != "" {
		var err error
		if client, err = clients.ByID(sel.Client); err != nil {
			return clients.Found{}, err
		}
		all = []*clients.Client{client}
	}
	if sel.Config != "" {
		return clients.Open(system, sel.Config, client)
	}
	return clients.Find(system, all), nil
}
