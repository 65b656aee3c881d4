package installer

import (
	"errors"
	"fmt"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Result is what became, or in a dry run would become, of an entry.
type Result string

// The results.
const (
	Rewritten Result = "wrapped"
	Updated   Result = "updated" // it was sandboxed already, and its flags or its policy changed
	Added     Result = "added"
	Restored  Result = "restored"
	Removed   Result = "removed" // it was an override whose original is gone
	Unchanged Result = "unchanged"
	// Failing is rewritten, but did not start in its sandbox or is still suspect.
	Failing Result = "failing"
	// Left was to be changed, and is as it was.
	Left Result = "left"
)

// Plan is what a command will do, and once applied, what it did.
type Plan struct {
	Files []*FilePlan `json:"files"`
	// Restart names the clients that must be restarted to see the changes.
	Restart []string `json:"restart"`
	Notes   []string `json:"notes"`
	Looked  []string `json:"-"`
}

// FilePlan is the part of a plan for one config.
type FilePlan struct {
	Config
	Backup string  `json:"backup,omitempty"`
	Steps  []*Step `json:"servers"`
}

// Step is the part of a plan for one entry. Its text is free of secrets.
type Step struct {
	Name    string   `json:"name"`
	Project string   `json:"project,omitempty"`
	Status  Status   `json:"status"` // afterwards
	Command []string `json:"command"`
	Result  Result   `json:"result"`
	Reason  string   `json:"reason,omitempty"`
	Policy  string   `json:"policy,omitempty"`
	Backend string   `json:"backend,omitempty"`
	Reach   string   `json:"reach,omitempty"`
	// Caveat is set if Backend, or the one that its first launch will take, is experimental.
	Caveat backend.Caveat `json:"caveat,omitempty"`
	// Secrets is nil for an entry with no policy.
	Secrets *policy.SecretPlaces `json:"secrets,omitempty"`
	// Tools is nil unless the server was started.
	Tools *int     `json:"tools,omitempty"`
	Notes []string `json:"notes,omitempty"`

	server *Server
	edit   *clients.Edit
	// amend is what happens to the entry's override. mark is set if the entry is to have one.
	amend *clients.OverrideEdit
	mark  string
	// follows is the step of the entry whose command this one inherits.
	follows    *Step
	run        launch.Run
	policy     *policy.Policy // what the entry is to run under; nil if that is not ours to store
	staysLocal bool           // E2B was asked for, and will not do
	ceiling    system.Policy  // the machine policy
	barred     bool           // by that, from starting at all
	check      bool           // the server is to be started once
	failure    error          // of that start, for a new entry
}

func newPlan(report *Report) *Plan {
	return &Plan{Files: []*FilePlan{}, Restart: []string{}, Notes: []string{}, Looked: report.Looked}
}

func newFilePlan(f *File) *FilePlan { return &FilePlan{Config: f.Config, Steps: []*Step{}} }

func newStep(s *Server) *Step {
	return &Step{Name: s.Name, Project: s.Project, Status: s.Status, Command: s.Masked(), Result: Unchanged, Policy: s.Policy, server: s}
}

// writes reports whether the step changes a config.
func (s *Step) writes() bool { return s.edit != nil || s.amend != nil || s.Result == Added }

// bar is for a server that the machine policy does not let start. It is sandboxed all the same, or it would run bare.
func (s *Step) bar(why error) {
	s.barred, s.check, s.Result, s.Reason = true, false, Failing, s.server.scrub(hint.Text(why))
}

// leave calls off the step.
func (s *Step) leave(why error) {
	*s = *newStep(s.server)
	s.Result, s.Reason = Left, s.server.scrub(hint.Text(why))
}

// fail calls off every edit of the file.
func (f *FilePlan) fail(err error) {
	f.Error = hint.Text(err)
	for _, s := range f.Steps {
		if s.edit != nil {
			s.leave(errors.New("its file was not written"))
		}
	}
}

func (f *FilePlan) edits() []clients.Edit {
	var edits []clients.Edit
	for _, s := range f.Steps {
		if s.edit != nil {
			edits = append(edits, *s.edit)
		}
	}
	return edits
}

// rewrite returns the file's new bytes, or nil if there are none or they cannot be had.
func (f *FilePlan) rewrite() []byte {
	edits := f.edits()
	if len(edits) == 0 {
		return nil
	}
	err := configfile.CheckWritable(f.Path)
	var raw []byte
	if err == nil {
		raw, err = f.config.Rewrite(edits)
	}
	if err != nil {
		f.fail(err)
	}
	return raw
}

// Diff shows the file's edits. It has no lines of context, since those hold the secrets.
func (f *FilePlan) Diff() []string {
	var lines []string
	for _, s := range f.Steps {
		if s.edit == nil {
			continue
		}
		if lines == nil {
			lines = []string{"--- " + f.Path, "+++ " + f.Path}
		}
		preview := f.config.Preview(*s.edit, s.server.maskWords)
		lines = append(lines, fmt.Sprintf("@@ line %d @@ %s", preview.Line, s.Name))
		for _, line := range preview.Before {
			lines = append(lines, "-"+line)
		}
		for _, line := range preview.After {
			lines = append(lines, "+"+line)
		}
	}
	for _, s := range f.Steps {
		if s.amend == nil {
			continue
		}
		lines = append(lines, "--- "+s.amend.Path, "+++ "+s.amend.Path)
		if s.amend.Command == nil {
			lines = append(lines, "@@ override removed @@ "+s.amend.Name)
			continue
		}
		lines = append(lines, "@@ override @@ "+s.amend.Name)
		for _, line := range s.amend.Show(f.config.Client, s.server.maskWords) {
			lines = append(lines, "+"+line)
		}
	}
	return lines
}

// OK reports whether nothing failed and nothing was left.
func (p *Plan) OK() bool {
	return !slices.ContainsFunc(p.Files, func(f *FilePlan) bool {
		return f.Error != "" || slices.ContainsFunc(f.Steps, func(s *Step) bool { return s.Result == Left || s.Result == Failing })
	})
}

// describe fills in what is known only when all steps are done.
func (p *Plan) describe(dir state.Dir) {
	settings, _ := dir.Settings() // broken ones have stopped the plan
	// A file that was planned again has new steps, and it is those that count.
	final := map[entryID]*Step{}
	for _, s := range p.steps() {
		final[s.server.id()] = s
		if s.follows != nil {
			path := s.follows.server.file.Path
			s.Result, s.Reason = Left, "it inherits its command from "+path
			if base := final[s.follows.server.id()]; base != nil {
				s.Status, s.Result, s.Policy, s.policy, s.ceiling = base.Status, base.Result, base.Policy, base.policy, base.ceiling
			}
		}
		if s.policy != nil {
			s.Backend, s.Reach = s.policy.Backend, s.server.scrub(s.policy.Under(s.ceiling).Reach(dir.Home))
			s.Caveat = s.server.caveat(s.policy, settings)
			s.Secrets = new(s.policy.SecretPlaces(s.server.wants.Command.Args, s.server.wants.Env))
		}
	}
}

// conclude names the clients to restart, and those that may undo our work if they are not.
func (p *Plan) conclude() {
	for _, f := range p.Files {
		client := f.config.Client
		if !slices.ContainsFunc(f.Steps, (*Step).writes) {
			continue
		}
		had := slices.Contains(p.Restart, client.Name)
		for _, name := range f.config.Readers() {
			if !slices.Contains(p.Restart, name) {
				p.Restart = append(p.Restart, name)
			}
		}
		if !had && client.Overwrites && client.Running() {
			p.Notes = append(p.Notes, client.Name+" is running, and can overwrite its config. Quit it fully, tray icon too, then check with mcp-sandbox scan.")
		}
	}
}

func (p *Plan) steps() []*Step {
	var steps []*Step
	for _, f := range p.Files {
		steps = append(steps, f.Steps...)
	}
	return steps
}
