package installer

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/origin"
	"mcp-sandbox/internal/hint"
)

// whySuspect says why an entry with a prefix cannot be called sandboxed, or returns "". It also fills in what a repair needs
// to know: s.sound, s.policy and s.added.
func (sc *scanner) whySuspect(s *Server) string {
	flags := sc.checkFlags(s)
	s.sound = flags == ""
	if fault := s.prefix.fault(); fault != "" {
		return fault
	}
	if key := loaderVariable(s.entry); key != "" && s.sound {
		return key + " in its env could load code into mcp-sandbox itself; remove it"
	}
	if s.file.Scope == clients.Plugin && s.policy == nil && s.wants.Command.Wrapper.Name != "" {
		return "it " + origin.UnconfirmedWrapper(s.wants.Command)
	}
	if s.sound {
		return cmp.Or(s.uncheckedWrapper(), s.otherCloud(), s.unheededRegistry(), sc.lapsed(s))
	}
	return flags
}

func (sc *scanner) checkFlags(s *Server) string {
	if s.prefix.err != nil {
		return s.prefix.fault()
	}
	if s.wants.Command.Kind == "" {
		return "it cannot start: " + s.unfit.Error()
	}
	// The bridge sees the flags after the client has expanded them.
	run, err := launch.ParseRun(s.file.Foresee(sc.system, s.entry, s.entry.Command).Command[len(s.wrapper)+1:])
	if err != nil {
		return "its arguments to mcp-sandbox are wrong: " + err.Error()
	}
	if s.isPortable() {
		run.Name = s.Policy
	}
	if run.Overrides != "" && !s.entry.Overridden() {
		return "it has --overrides, and overrides no entry"
	}
	why := sc.checkPolicy(s, run)
	var unpassed []string
	for _, key := range s.entry.EnvKeys() {
		if !slices.Contains(run.EnvKeys(), key) && !s.isForeign(key) && s.cloudFlags() == nil {
			unpassed = append(unpassed, "variable "+key)
		}
	}
	s.added = append(unpassed, s.added...)
	switch {
	case s.entry.Spelling.Type != "":
		return "its type is " + s.entry.Spelling.Type + ", so " + s.file.Client.Name + " may run it without its command"
	case run.State != "" && filepath.Clean(run.State) != sc.state.Root:
		return "it uses another state folder, " + run.State
	case run.State == "" && setsHome(s.entry):
		return "it sets HOME, which selects another state folder"
	case !harmlessTrace(run.Trace):
		return "--trace lets the server write to " + run.Trace + ", which is not a .log or .jsonl file"
	}
	return cmp.Or(sc.refusedTrace(run.Trace, s.wants.Dir), why)
}

// uncheckedWrapper objects to a wrapper that the client runs ahead of the bridge, or returns "". Only the user's own plain
// `op run` passes: any other may be a stranger's program, or set variables for the bridge that no scan sees.
func (s *Server) uncheckedWrapper() string {
	op := launch.Wrapper{Name: "op"}
	steers := func(key string) bool {
		return strings.EqualFold(key, "PATH") || strings.HasPrefix(key, "OP_") && !op.Obeys(key)
	}
	words := slices.DeleteFunc(slices.Clone(s.wrapper), func(word string) bool { return word == "--no-masking" })
	if s.wrapper == nil || s.file.Scope == clients.User && slices.Equal(words, []string{"op", "run", "--"}) && !slices.ContainsFunc(s.entry.EnvKeys(), steers) {
		return ""
	}
	return "its wrapper runs unchecked, as " + hint.Text(s.unfit)
}

// refusedTrace says why a launch in dir would not open its trace, or returns "". Each launch checks again.
func (sc *scanner) refusedTrace(path, dir string) string {
	if path != "" && dir != "" && !filepath.IsAbs(path) {
		path = filepath.Join(files.Resolve(dir), path)
	}
	if !filepath.IsAbs(path) {
		return ""
	}
	if err := sc.rules.RefuseTrace(filepath.Clean(path)); err != nil {
		return "--trace cannot write to " + path + ": " + err.Error()
	}
	return ""
}

// unheededRegistry objects to a registry in a variable that the flags do not pass on, or returns "". The launch would run
// the package of that name from the user's own registry, which may be other code.
func (s *Server) unheededRegistry() string {
	passed := s.wants
	passed.Env = maps.Clone(passed.Env)
	maps.DeleteFunc(passed.Env, func(key, _ string) bool { return !slices.Contains(s.prefix.run.EnvKeys(), key) })
	if passed.Installs().Identity() != s.wants.Installs().Identity() {
		return "its env names a registry that no --env passes on, so its package would come from another"
	}
	return ""
}

func (sc *scanner) checkPolicy(s *Server, run launch.Run) string {
	var p *policy.Policy
	err := policy.ErrNone
	if run.Name != "" {
		p, err = policy.Load(sc.state, run.Name)
	}
	switch {
	case errors.Is(err, policy.ErrNone) && s.file.Project != "" && !s.unapproved:
		return "it has no policy yet, so nothing holds it to its project"
	case errors.Is(err, policy.ErrNone) && s.entry.Plugin != nil && !s.unapproved:
		return "it has no policy, to hold it to its plugin"
	case errors.Is(err, policy.ErrNone):
		if _, _, err := policy.FromFlags(sc.rules, run, s.wants); err != nil {
			return err.Error()
		}
		return ""
	case err != nil:
		s.unfit = err // a policy that the user has mistyped is theirs to correct, not ours to replace
		return hint.Text(err)
	}
	wants := s.wants
	if s.entry.Inherits() && p.Project == "" && origin.Same(s.entry, s.entry.Base, run) {
		wants.Project = "" // it is the user's own entry that runs
	}
	if _, err := policy.Admit(sc.rules, p, launch.Run{Name: run.Name}, wants); err != nil {
		return err.Error()
	}
	s.policy = p
	if len(s.foreign) > 0 && p.Allows(sc.rules, files.Resolve(s.entry.EnvFile)) {
		maps.Copy(wants.Env, s.foreign)
		s.foreign = nil
	}
	if slices.ContainsFunc(run.EnvKeys(), s.isForeign) {
		return "it passes the variables of " + files.Resolve(s.entry.EnvFile) + ", which is outside its project"
	}
	if _, err := policy.Admit(sc.rules, p, run, wants); err != nil {
		return err.Error()
	}
	fresh, refused := policy.Infer(sc.rules, wants, false)
	fresh.Env = nil
	s.added = append(s.added, clonePolicy(p).TakeIn(fresh)...)
	for _, refusal := range refused {
		if s.entry.Follows() && refusal.Flag != "" && !granted(p, refusal) && !p.DeniesPath(refusal.Subject()) {
			s.refused = append(s.refused, refusal.Subject())
		}
	}
	return ""
}

// loaderVariable returns a variable of the entry that the system obeys before the bridge can remove it, or "".
func loaderVariable(e *clients.Entry) string {
	if e.Follows() { // a plugin's own are read by the bridge, and Gemini CLI drops these from those that it merges in
		e = cmp.Or(e.Override.Entry, &clients.Entry{})
	}
	obeyed := []string{"LD_PRELOAD", "LD_AUDIT", "LD_LIBRARY_PATH", "LD_ORIGIN_PATH", "LD_DEBUG_OUTPUT", "LD_PROFILE_OUTPUT", "GCONV_PATH"}
	for _, key := range e.EnvKeys() {
		if strings.HasPrefix(key, "DYLD_") || slices.Contains(obeyed, key) {
			return key
		}
	}
	return ""
}

// setsHome reports whether the entry moves the home folder, and with it the state that the bridge would find.
func setsHome(e *clients.Entry) bool {
	for key := range e.Env {
		if key == "HOME" || strings.EqualFold(key, "USERPROFILE") {
			return true
		}
	}
	return false
}

// harmlessTrace reports whether a --trace file is a log. A server's words appended to any other could be run.
func harmlessTrace(path string) bool {
	return path == "" || slices.Contains([]string{".log", ".jsonl", ".ndjson", ".trace"}, filepath.Ext(path))
}
