package installer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
)

// judgement is what a scan learnt of an entry that a plan needs too.
type judgement struct {
	wrapper    *wrapper
	conversion *conversion
	// wants is the server's own launch, or unfit says why there is none that a sandbox can run.
	wants policy.Entry
	unfit error
	// policy is the stored policy that the entry names, if that is meant for it.
	policy *policy.Policy
	// sound says that the wrapper's flags can stay as they are.
	sound bool
	added []string // what the entry has come to name since
}

func (j *judge) server(file *clients.File, e *clients.Entry) *Server {
	s := &Server{Name: e.Name, Status: Unsandboxed, Command: e.Command, Disabled: e.Disabled, file: file, entry: e}
	s.Project = cmp.Or(e.Section, file.Project)
	if len(e.Command) == 0 {
		if s.Command = []string{}; e.Remote {
			s.Status = Remote
			return s
		}
	}
	s.Fingerprint = s.fingerprintOf(e.Command)
	j.unwrap(s)
	j.readLaunch(s)
	s.Fixable = s.unfit == nil

	past := j.record.past(s)
	switch {
	case s.Status == Suspect:
	case s.wrapper != nil:
		if s.Status, s.Reason = Sandboxed, j.doubt(s); s.Reason != "" {
			s.Status = Suspect
		} else if len(s.added) > 0 {
			s.Reason = fmt.Sprintf("it does not get %s yet; sandbox-all grants that", strings.Join(s.added, ", "))
		}
	case s.unfit != nil:
		s.Reason = hint.Text(s.unfit)
	case past.Wrapped:
		s.Reason = "it was sandboxed, and has been changed back"
	}
	s.Reverted = s.Status == Unsandboxed && past.Wrapped
	s.Undone = (s.Status == Unsandboxed || s.conversion != nil) && past.Undone == s.Fingerprint
	if s.Status.Flagged() && past.Exempt == s.Fingerprint {
		s.Status = Exempt
	}
	s.Reason = s.scrub(s.Reason)
	return s
}

func (s *Server) fingerprintOf(command []string) string {
	return fingerprint(command, s.entry.EnvKeys(), []string{s.entry.Cwd})
}

// unwrap finds the server's own command.
func (j *judge) unwrap(s *Server) {
	if j.noticeConversion(s) {
		return
	}
	e := s.entry
	if s.wrapper = j.wrapperOf(s.file, e.Command); s.wrapper.removable() {
		if s.Command = s.wrapper.run.Command; launch.CheckName(s.wrapper.run.Name) == nil {
			s.Policy = s.wrapper.run.Name
		}
	} else if e.Partial() {
		// Half of our wrapper, merged with half of another command, is neither.
		if beneath := j.wrapperOf(s.file, e.Base.Command); beneath.removable() {
			s.wrapper, s.Command = nil, e.Over(beneath.run.Command)
			s.Status, s.Reason = Suspect, "it replaces only the command or only the args of a sandboxed entry"
		}
	}
}

func (j *judge) readLaunch(s *Server) {
	e := s.entry
	process := s.file.Foresee(j.system, e, s.Command)
	s.wants = policy.Entry{
		Env: process.Env, Dir: s.file.Project, NamesDir: e.Cwd != "",
		Project: s.file.Project, Config: s.file.Path, CallTimeout: e.ToolTimeout,
	}
	if s.wants.NamesDir {
		if s.wants.Dir = ""; filepath.IsAbs(process.Dir) {
			s.wants.Dir = filepath.Clean(process.Dir)
		}
	}
	s.wants.Shape, s.unfit = launch.Parse(process.Command, j.system.OS)
	s.readCloudLaunch(process.Command)
	switch {
	case e.Fixed != "":
		s.unfit = errors.New(e.Fixed)
	case s.wrapper != nil && !s.wrapper.removable():
		s.unfit = hint.With(errors.New(s.wrapper.fault()), "put the server's own command in the entry")
	case s.unfit == nil && s.wants.Shape.Kind == launch.Host && commandLine(s.wants.Shape.Program):
		s.unfit = hint.With(fmt.Errorf("its command has spaces that %s takes as part of the program's name", s.file.Client.Name),
			"put the program in command, and the rest in args")
	case slices.ContainsFunc(e.EnvKeys(), func(key string) bool { return strings.Contains(key, "=") }):
		s.unfit = errors.New(`the name of one of its variables holds "="`)
	}
}

// commandLine tells "npx -y pkg" from a path with spaces.
func commandLine(program string) bool {
	first, rest, spaced := strings.Cut(program, " ")
	return spaced && (!strings.ContainsAny(first, `/\$`) || strings.Contains(" "+rest, " -"))
}

func (w *wrapper) fault() string {
	switch {
	case !w.ours:
		return w.foreign()
	case w.err != nil:
		return "its arguments to mcp-sandbox are wrong: " + w.err.Error()
	}
	return ""
}

// doubt says why a wrapped entry cannot be called sandboxed, or returns "".
func (j *judge) doubt(s *Server) string {
	flags := j.doubtFlags(s)
	s.sound = flags == ""
	if fault := s.wrapper.fault(); fault != "" {
		return fault
	}
	if key := loaderVariable(s.entry); key != "" && s.sound {
		return key + " in its env could load code into mcp-sandbox itself; remove it"
	}
	return flags
}

func (j *judge) doubtFlags(s *Server) string {
	if s.wrapper.err != nil {
		return s.wrapper.fault()
	}
	if s.wants.Shape.Kind == "" {
		return "it cannot start: " + s.unfit.Error()
	}
	// The bridge sees the flags after the client has expanded them.
	run, err := launch.ParseRun(s.file.Foresee(j.system, s.entry, s.entry.Command).Command[1:])
	if err != nil {
		return "its arguments to mcp-sandbox are wrong: " + err.Error()
	}
	doubt := j.doubtPolicy(s, run)
	switch {
	case run.State != "" && filepath.Clean(run.State) != j.state.Root:
		return "it uses another state folder, " + run.State
	case run.State == "" && setsHome(s.entry):
		return "it sets HOME, which selects another state folder"
	case !harmlessTrace(run.Trace):
		return "--trace lets the server write to " + run.Trace + ", which is not a .log or .jsonl file"
	}
	return doubt
}

func (j *judge) doubtPolicy(s *Server, run launch.Run) string {
	var p *policy.Policy
	err := policy.ErrNone
	if run.Name != "" {
		p, err = policy.Load(j.state, run.Name)
	}
	for _, key := range s.entry.EnvKeys() {
		if !slices.Contains(run.EnvKeys(), key) && s.cloudFlags() == nil {
			s.added = append(s.added, "variable "+key)
		}
	}
	switch {
	case errors.Is(err, policy.ErrNone) && s.file.Project != "":
		return "it has no policy yet, so nothing holds it to its project"
	case errors.Is(err, policy.ErrNone):
		if _, _, err := j.rules.FromFlags(run, s.wants); err != nil {
			return err.Error()
		}
		return ""
	case err != nil:
		s.unfit = err // a policy that the user has mistyped is theirs to correct, not ours to replace
		return hint.Text(err)
	}
	wants := s.wants
	if s.entry.Inherits() && p.Project == "" {
		wants.Project = "" // it is the user's own entry that runs
	}
	if _, err := j.rules.Admit(p, launch.Run{Name: run.Name}, wants); err != nil {
		return err.Error()
	}
	s.policy = p
	if _, err := j.rules.Admit(p, run, wants); err != nil {
		return err.Error()
	}
	fresh, _ := j.rules.Infer(wants, false)
	fresh.Env = nil
	s.added = append(s.added, clonePolicy(p).TakeIn(fresh)...)
	return ""
}

// clonePolicy returns a copy that can be added to.
func clonePolicy(p *policy.Policy) *policy.Policy {
	c := *p
	c.Env, c.Shares, c.VariablePaths = slices.Clip(p.Env), slices.Clip(p.Shares), slices.Clip(p.VariablePaths)
	c.Hosts, c.PublicHosts = slices.Clip(p.Hosts), slices.Clip(p.PublicHosts)
	return &c
}
