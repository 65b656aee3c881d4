package installer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/pluginserver"
	"mcp-sandbox/installer/typescript"
	"mcp-sandbox/internal/hint"
)

// scanner holds what one scan has read of our own state.
type scanner struct {
	*Installer
	record  *record
	rules   *files.Rules
	ours    map[string]bool // whether a path is our CLI
	tracked map[string]bool // whether git tracks a file
}

func (in *Installer) newScanner() (*scanner, error) {
	rec, err := in.loadRecord()
	rules, _ := in.Rules() // broken settings stop each launch and sandbox-all with their cause, but must not stop undo
	return &scanner{Installer: in, record: rec, rules: rules, ours: map[string]bool{}, tracked: map[string]bool{}}, err
}

// firstScan reads our own state, and then the selected files.
func (in *Installer) firstScan(sel Selection) (*scanner, *Report, error) {
	sc, err := in.newScanner()
	if err != nil {
		return nil, nil, err
	}
	report, err := sc.scan(sel)
	return sc, report, err
}

// findings are what a scan learnt of an entry that a plan needs too.
type findings struct {
	prefix     *runPrefix
	conversion *typescript.Entry
	// wrapper is the start of a command in which op or its like launches the prefix.
	wrapper []string
	// wants is the server's own launch, or unfit says why there is none that a sandbox can run.
	wants policy.Invocation
	unfit error
	// policy is the stored policy that the entry names, if that is meant for it.
	policy *policy.Policy
	// sound says that the prefix's flags can stay as they are.
	sound bool
	added []string // what the entry has come to name since
	// refused is what a plugin's server names, and only allow can grant.
	refused []string
	// foreign has the variables that a project's entry loads from a file outside the project. They are not in wants
	// until the user allows that file.
	foreign map[string]string
	// original is set if the entry has an override, which is then what the rest is about. It is the entry as written.
	original *Server
	// orphan says that the entry is an override whose original is gone.
	orphan bool
	// unapproved says that the entry is portable, and that sandbox-all has not given it a policy on this machine.
	unapproved bool
	// tracked says that only git's tracking of its file keeps sandbox-all from it.
	tracked bool
}

// judge finds the status of an entry that a client starts as it is.
func (sc *scanner) judge(file *clients.File, e *clients.Entry) *Server {
	s := &Server{Name: e.Name, Status: Unsandboxed, Command: e.Command, Disabled: e.Disabled, file: file, entry: e, rules: sc.rules}
	s.Project = cmp.Or(e.Section, file.Project)
	if len(e.Command) == 0 {
		s.Command = []string{} // a list in JSON, not null
		if e.Remote {
			s.Status = Remote
			return s
		}
	}
	s.Fingerprint = s.fingerprintOf(e.Command)
	sc.findCommand(s)
	sc.readLaunch(s)
	s.Fixable = s.unfit == nil
	if s.isPortable() {
		sc.placePortable(s)
	}
	if s.prefix.byName() {
		_, s.prefix.astray = sc.Executable().ByName(file.Project, e.EnvKeys(), sc.record.Programs)
	}

	past := sc.record.past(s)
	switch {
	case s.Status == Suspect:
	case s.prefix != nil:
		if s.Status, s.Reason = Sandboxed, sc.whySuspect(s); s.Reason != "" {
			s.Status = Suspect
		} else if len(s.added) > 0 && s.wrapper == nil {
			s.Reason = fmt.Sprintf("it does not get %s yet; sandbox-all grants that", strings.Join(s.added, ", "))
		} else if s.prefix.byName() {
			s.Reason = sc.portableRemark(s)
		}
	case s.unfit != nil:
		s.Reason = hint.Text(s.unfit)
	case past.Sandboxed:
		s.Reason = "it was sandboxed, and has been changed back"
	}
	if s.Status == Sandboxed && e.Plugin != nil {
		s.Reason = joinReasons(s.Reason, s.pluginLimits())
	}
	s.Reverted = s.Status == Unsandboxed && past.Sandboxed
	s.Undone = (s.Status == Unsandboxed || s.conversion != nil) && past.Undone == s.Fingerprint
	sc.applyExemption(s)
	s.Reason = s.scrub(s.Reason)
	return s
}

func (sc *scanner) applyExemption(s *Server) {
	if s.Status.Flagged() && sc.record.past(s).Exempt == s.Fingerprint {
		s.Status = Exempt
	}
}

func (s *Server) fingerprintOf(command []string) string {
	return fingerprint(slices.Concat(command, s.entry.Garbled), s.entry.EnvKeys(), []string{s.entry.Cwd})
}

// findCommand finds the server's own command.
func (sc *scanner) findCommand(s *Server) {
	if sc.noticeConversion(s) {
		return
	}
	e := s.entry
	if front := launch.WrapperIn(e.Command); front != nil && sc.prefixOf(s.file, e.Command[len(front):]).removable() {
		s.wrapper = front
	}
	if s.prefix = sc.prefixOf(s.file, e.Command[len(s.wrapper):]); s.prefix.removable() {
		s.Command = slices.Concat(s.wrapper, s.prefix.run.Command)
		if launch.CheckName(s.prefix.run.Name) == nil {
			s.Policy = s.prefix.run.Name
		}
	} else if e.Partial() {
		// Half of our prefix, merged with half of another command, is neither.
		if beneath := sc.prefixOf(s.file, e.Base.Command); beneath.removable() {
			s.prefix, s.Command = nil, e.Over(beneath.run.Command)
			s.Status, s.Reason = Suspect, "it replaces only the command or only the args of a sandboxed entry"
		}
	}
}

func (sc *scanner) readLaunch(s *Server) {
	e := s.entry
	process := s.file.Foresee(sc.system, e, s.Command[len(s.wrapper):])
	s.wants = policy.Invocation{
		Env: process.Env, Dir: s.file.Project, NamesDir: e.Cwd != "",
		Project: s.file.Project, Config: s.file.Path, CallTimeout: e.ToolTimeout,
	}
	if s.wants.NamesDir {
		s.wants.Dir = ""
		if filepath.IsAbs(process.Dir) {
			s.wants.Dir = filepath.Clean(process.Dir)
		}
	}
	if e.Follows() {
		s.wants.Plugin, s.wants.Config = pluginserver.Describe(e.Plugin, e.Name, process.Plugin), e.Override.Path
	} else if e.Plugin != nil {
		s.wants.Plugin = pluginserver.Describe(e.Plugin, "", process.Plugin)
	}
	if own := cmp.Or(s.file.Project, s.wants.Plugin.Root); own != "" && e.EnvFile != "" && !files.Within(files.Resolve(e.EnvFile), files.Resolve(own)) {
		s.foreign = map[string]string{}
		for _, key := range e.Loaded {
			s.foreign[key] = s.wants.Env[key]
			delete(s.wants.Env, key)
		}
	}
	s.wants.Command, s.unfit = launch.Parse(process.Command, sc.system.OS)
	if assigned := s.assignments(); len(assigned) > 0 {
		s.wants.Env = launch.Command{Env: s.file.Foresee(sc.system, e, assigned).Command}.Variables(s.wants.Env)
	}
	s.readCloudLaunch(process.Command)
	switch {
	case e.Fixed != "":
		s.unfit = errors.New(e.Fixed)
	case e.NamedPlugin() != "":
		s.unfit = hint.With(errors.New("it starts a plugin's server, which only the override in your own config may"), "remove that entry")
	case s.wrapper != nil:
		s.unfit = hint.With(errors.New("it has mcp-sandbox behind "+launch.ProgramName(s.wrapper[0])), "mcp-sandbox undo %s, and then sandbox-all, puts it in front", shellName(s.Name))
	case s.prefix != nil && !s.prefix.removable():
		s.unfit = hint.With(errors.New(s.prefix.fault()), "put the server's own command in the entry")
	case s.unfit == nil && s.wants.Command.Kind == launch.Host && commandLine(s.wants.Command.Program):
		s.unfit = hint.With(fmt.Errorf("its command has spaces that %s takes as part of the program's name", s.file.Client.Name),
			"put the program in command, and the rest in args")
	case slices.ContainsFunc(e.EnvKeys(), func(key string) bool { return strings.Contains(key, "=") }):
		s.unfit = errors.New(`the name of one of its variables holds "="`)
	}
}

func (s *Server) isForeign(key string) bool {
	_, foreign := s.foreign[key]
	return foreign
}

// foreignRefusal explains why the entry's foreign variables are not passed.
func (s *Server) foreignRefusal() policy.Refusal {
	return policy.Refusal{
		Flag: "--path", Value: files.Resolve(s.entry.EnvFile) + ":ro",
		Why: errors.New("it is an env file outside the project, so its variables need an allow and then sandbox-all"),
	}
}

// assignments returns the KEY=VALUE of the prefix's --env flags. They count as the entry's env does, and a repair keeps them.
func (s *Server) assignments() []string {
	if !s.prefix.removable() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.prefix.run.Env), func(flag string) bool { return strings.Index(flag, "=") < 1 })
}

// commandLine tells "npx -y pkg" from a path with spaces.
func commandLine(program string) bool {
	first, rest, spaced := strings.Cut(program, " ")
	return spaced && (!strings.ContainsAny(first, `/\$`) || strings.Contains(" "+rest, " -"))
}

// Launches returns how a client would start the server without its sandbox: with this process's variables, and with the
// client's own left open. They hold secrets.
func (in *Installer) Launches(s *Server) []clients.Process {
	s = cmp.Or(s.original, s)
	launches := []clients.Process{s.file.Expand(in.system, s.entry, s.Command), s.file.Foresee(in.system, s.entry, s.Command)}
	return slices.CompactFunc(launches, func(a, b clients.Process) bool { return slices.Equal(a.Command, b.Command) })
}

// noticeConversion reports whether the entry is the TypeScript tool's, and if so finds the server's own command.
func (sc *scanner) noticeConversion(s *Server) bool {
	ours := func(program string) bool { return sc.Executable().Installed(program, sc.record.Programs) }
	meant := s.file.Foresee(sc.system, s.entry, s.entry.Command).Command
	if s.conversion = typescript.Read(s.entry.Command, meant, s.entry.EnvKeys(), ours); s.conversion == nil {
		return false
	}
	s.Status, s.Reason = Suspect, "it runs through the TypeScript mcp-sandbox; sandbox-all converts it, and keeps it on E2B"
	if s.conversion.Err != nil {
		s.Reason = hint.Text(s.conversion.Err)
	} else {
		s.Command = s.conversion.Written.Command
	}
	return true
}
