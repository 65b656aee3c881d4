package installer

import (
	"cmp"
	"errors"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/executable"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Status is what a scan finds an entry to be.
type Status string

// The statuses.
const (
	Unsandboxed Status = "unsandboxed"
	Sandboxed   Status = "sandboxed"
	// Suspect looks sandboxed but cannot be relied on to be.
	Suspect Status = "suspect"
	Exempt  Status = "exempt"
	Remote  Status = "remote"
	// Gone is never found by a scan. It is the status of an entry that a plan removes.
	Gone Status = "gone"
)

// Flagged reports whether an entry needs the user's attention.
func (s Status) Flagged() bool { return s == Unsandboxed || s == Suspect }

// Caveat is what must be said wherever a server on an experimental backend is called sandboxed.
type Caveat = backend.Caveat

// Report is the result of a scan.
type Report struct {
	Files []*File `json:"files"`
	// Looked lists the paths where a config was looked for.
	Looked []string `json:"-"`
	// WatchFiles and WatchDirs, existing or not, are all whose change can alter a scan; for a folder, that is a
	// name in it coming or going.
	WatchFiles []string `json:"-"`
	WatchDirs  []string `json:"-"`
	// Notes say what Exempt could not do for the clients' allow-lists.
	Notes []string `json:"-"`
}

// Config says which file a part of a report or of a plan is about, and what is wrong with it.
type Config struct {
	Client   string        `json:"client"`
	Path     string        `json:"path"`
	Scope    clients.Scope `json:"scope"`
	Error    string        `json:"error,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`

	config *clients.File
}

// File is one config.
type File struct {
	Config
	Servers []*Server `json:"servers"`
}

// Server is one entry.
type Server struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Project is the project that the entry is for, if any. One file can have the same name for several.
	Project string `json:"project,omitempty"`
	// Command is the server's own command, without `mcp-sandbox run`. It may hold secrets: show Masked instead.
	Command  []string `json:"command"`
	Reason   string   `json:"reason,omitempty"`
	Policy   string   `json:"policy,omitempty"`
	Disabled bool     `json:"disabled,omitempty"`
	// Caveat is set if it is sandboxed on an experimental backend.
	Caveat backend.Caveat `json:"caveat,omitempty"`
	// Undone says that the user took this very command out of its sandbox, with undo.
	Undone bool `json:"undone,omitempty"`
	// Reverted says that the entry was sandboxed, and that something other than undo changed it back.
	Reverted bool `json:"reverted,omitempty"`
	// Fixable says that the entry can be rewritten and its command is of a supported kind.
	Fixable bool `json:"-"`
	// Fingerprint changes with the entry's whole command, its variables' names and its working directory.
	Fingerprint string `json:"-"`

	file  *clients.File
	entry *clients.Entry
	rules *files.Rules
	findings
}

// Masked returns Command with what looks like a secret hidden.
func (s *Server) Masked() []string { return s.maskWords(s.Command) }

// Clean reports whether every file was read and no entry is flagged.
func (r *Report) Clean() bool {
	return !slices.ContainsFunc(r.Files, func(f *File) bool {
		return f.Error != "" || slices.ContainsFunc(f.Servers, func(s *Server) bool { return s.Status.Flagged() })
	})
}

// Totals counts the servers of each status. An extension's is listed in two files, and counts once where those agree.
func (r *Report) Totals() map[Status]int {
	type extension struct {
		manifest string
		status   Status
	}
	totals, counted := map[Status]int{}, map[extension]bool{}
	for _, s := range r.servers() {
		if manifest := s.entry.Manifest(); manifest != "" {
			if counted[extension{manifest, s.Status}] {
				continue
			}
			counted[extension{manifest, s.Status}] = true
		}
		totals[s.Status]++
	}
	return totals
}

func (r *Report) servers() (all []*Server) {
	for _, f := range r.Files {
		all = append(all, f.Servers...)
	}
	return all
}

// Scan reads the entries of the selected files. It changes nothing, and does not look at sel.Names.
func (in *Installer) Scan(sel Selection) (*Report, error) {
	_, report, err := in.firstScan(sel)
	return report, err
}

func (sc *scanner) scan(sel Selection) (*Report, error) {
	found, err := sc.find(sel)
	if err != nil {
		return nil, err
	}
	report := &Report{Files: []*File{}, Looked: found.Looked, WatchDirs: found.WatchDirs}
	watch := append(found.WatchFiles, sc.recordPath(), sc.state.SettingsPath())
	settings, _ := sc.state.Settings() // status reports broken ones
	for _, config := range found.Files {
		file := &File{
			Config:  Config{Client: config.Client.ID, Path: config.Path, Scope: config.Scope, Warnings: config.Warnings, config: config},
			Servers: make([]*Server, len(config.Entries)),
		}
		if config.Err != nil {
			file.Error = hint.Text(config.Err)
		}
		for i, entry := range config.Entries {
			s := sc.server(config, entry)
			file.Servers[i] = s
			sc.explainTracked(s)
			if s.Status == Sandboxed {
				s.Caveat = s.caveat(s.policy, settings)
			}
			if s.prefix.byName() {
				watch = append(watch, executable.Namesakes(config.Project)...)
			}
			if s.Policy != "" {
				watch = append(watch, policy.Path(sc.state, s.Policy))
			}
		}
		report.Files = append(report.Files, file)
	}
	for program, ours := range sc.ours {
		if ours {
			watch = append(watch, program)
		}
	}
	slices.Sort(watch)
	report.WatchFiles = slices.Compact(watch)
	return report, nil
}

// caveat is for the backend that the server has under p, which may be nil. With none, its first launch takes the entry's
// word, and then the settings'.
func (s *Server) caveat(p *policy.Policy, settings state.Settings) backend.Caveat {
	var asked sandbox.Choice
	if p != nil {
		asked = choiceOf(p)
	}
	if !backend.Chosen(asked.Backend) && s.prefix.removable() {
		asked.Backend = s.prefix.run.Where()
	}
	return backend.CaveatOf(sandbox.Wanted(settings, asked, s.wants.Command))
}

func (s *Server) mask() secret.Mask {
	if s.policy == nil {
		return secret.NewMask(s.Command, s.entry.Env)
	}
	return secret.NewMask(s.Command, s.entry.Env, s.policy.Masked...)
}

// maskWords returns a command of the server's, sandboxed or not, with its secrets hidden.
func (s *Server) maskWords(command []string) []string {
	return s.mask().Words(command)
}

// scrub hides the server's secrets in a message.
func (s *Server) scrub(text string) string {
	if text == "" {
		return ""
	}
	return s.mask().Message(text, s.entry.Command)
}

// BarCheck is the Barred of one Server.
type BarCheck func(*policy.Policy) error

// Barred says why the machine policy that p is Under lets no sandbox start for the entry, or returns nil.
func (s *Server) Barred(p *policy.Policy) error {
	err := p.Barred()
	if s.prefix != nil && s.unfit == nil {
		err = cmp.Or(err, policy.RefuseLaunch(s.rules, p.System, s.prefix.run, s.wants))
	}
	if err == nil {
		return nil
	}
	return errors.New(s.scrub(hint.Text(err)))
}

// Barred says why the machine policy lets no sandbox start for the entries whose policy is p, called name, or returns
// nil. It reads the configs only on a machine that has one.
func (in *Installer) Barred(name string, p *policy.Policy) error {
	if err := p.Barred(); err != nil || p.System.File == "" {
		return err
	}
	_, report, err := in.firstScan(Selection{})
	if err != nil {
		return nil //nolint:nilerr // scan reports it
	}
	for _, s := range report.servers() {
		if s.Policy == name {
			err = cmp.Or(err, s.Barred(p))
		}
	}
	return err
}
