package installer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
)

// This file judges entries whose files are not ours to change, and which get an override in the user's config. An
// override is listed, judged and launched as an entry of its original's file, so it has no more trust than that.

// server judges what the client starts for an entry.
func (sc *scanner) server(file *clients.File, e *clients.Entry) *Server {
	o := e.Override
	if o != nil {
		e = o.Original
		if o.InProject && o.Entry == nil && o.Withheld == "" && len(e.Command) > 0 && sc.isTracked(file) && !configfile.Ignored(o.Path) {
			o.Withheld = "does not ignore " + o.Path + ", which is the place for an override"
		}
	}
	s := sc.judge(file, e)
	switch {
	case e.NamedPlugin() != "" && (file.Scope != clients.User || e.Spelling.NoArgs):
		s.Status, s.Reason = Suspect, hint.Text(s.unfit)
	case e.NamedPlugin() != "":
		s.orphan = true
		sc.doubt(s, cmp.Or(e.Fixed, "its plugin, "+e.NamedPlugin()+", is gone or no longer has this server, so it starts nothing"))
	case file.Scope == clients.User && e.Mark() == "#":
		s.orphan = true
		sc.doubt(s, "it switches its name off for an override that is gone")
	case file.HoldsOverrides() && e.Mark() != "":
		s.orphan = true
		sc.doubt(s, fmt.Sprintf("it overrides an entry that is no longer found in %s, and does not start", clients.MarkedFile(e.Mark())))
	case e.Overridden() && e.Follows():
		if s = sc.followed(s); s.displaced() {
			sc.doubt(s, displacedBy(s).Error())
		}
		sc.admitGap(s)
	case e.Overridden():
		return sc.overridden(s)
	case s.displaced():
		sc.doubt(s, displacedBy(s).Error())
		s.Fixable = o != nil && o.Withheld == "" && s.unfit == nil && len(s.Command) > 0
	case o != nil && s.Status == Unsandboxed && !file.Scope.Rewritable() && o.Withheld != "":
		s.Reason, s.Fixable = o.Withheld, false
	}
	return s
}

// Overrides counts the file's entries that are not among its servers, since each is listed as its original.
func (f *File) Overrides() int { return f.config.Overrides }

// displaced reports whether a namesake's override keeps the client from starting the entry anywhere.
func (s *Server) displaced() bool {
	return s.entry.DisplacedBy != "" && (s.file.Project != "" || s.file.Client.OverridesEverywhere())
}

func displacedBy(s *Server) error {
	return fmt.Errorf("%s does not start it, as its name is overridden for %s", s.file.Client.Name, s.entry.DisplacedBy)
}

func (sc *scanner) isTracked(file *clients.File) bool {
	tracked, known := sc.tracked[file.Path]
	if !known {
		tracked = file.Scope == clients.Project && configfile.Tracked(file.Path)
		sc.tracked[file.Path] = tracked
	}
	return tracked
}

func offerPortable(why string) error {
	return hint.With(errors.New("git tracks its file, and "+why),
		"mcp-sandbox sandbox-all --portable writes an entry that the team can share, and --tracked one for this machine")
}

// explainTracked says why plain sandbox-all would leave an entry of a tracked file.
func (sc *scanner) explainTracked(s *Server) {
	o := s.entry.Override
	if s.Status != Unsandboxed || !s.Fixable || o != nil && o.Withheld == "" || !sc.isTracked(s.file) {
		return
	}
	why := s.file.Client.Name + " cannot override it from your own config"
	if o != nil {
		why = o.Withheld
	}
	s.Reason, s.Fixable, s.tracked = s.scrub(hint.Text(offerPortable(why))), false, true
}

// overridden judges the override of an original.
func (sc *scanner) overridden(original *Server) *Server {
	o, started := original.entry.Override, original.entry.Started()
	if o.Stale && len(original.Command) > 0 {
		// As if the change had been made behind the prefix, so that the server keeps its policy where that fits.
		anew := *original.entry
		anew.Command = slices.Concat(started.Command[:slices.Index(started.Command, "--")+1], original.Command)
		started = &anew
	}
	s := sc.judge(original.file, started)
	s.original = original
	switch {
	case o.Withheld != "":
		sc.doubt(s, "its override in "+o.Path+" does not start, as "+o.Withheld)
	case o.Incomplete:
		sc.doubt(s, "its name is no longer switched off in "+o.Path+", so it also runs unsandboxed")
	case o.Stale:
		sc.doubt(s, "it has changed since it was sandboxed, and does not start until sandbox-all")
		s.Fixable = s.unfit == nil
	case s.Status == Sandboxed:
		s.Reason = joinReasons(cmp.Or(s.Reason, "by an override in "+o.Path), o.Caveat)
	}
	sc.admitGap(s)
	return s
}

// admitGap calls a server unsandboxed whose override is sound, if its original may run all the same.
func (sc *scanner) admitGap(s *Server) {
	if gap := s.entry.Override.Gap; s.Status == Sandboxed && gap != "" {
		s.Status, s.Reason, s.Fixable = Unsandboxed, hint.Text(s.whyBare(gap)), false
		s.tracked = s.file.Scope == clients.Project
		sc.applyExemption(s)
	}
}

// followed judges the override of a plugin's server, which starts whatever the plugin lists now.
func (sc *scanner) followed(original *Server) *Server {
	s, o := new(*original), original.entry.Override
	s.original, s.prefix, s.Reverted, s.Undone = original, sc.prefixOf(s.file, o.Entry.Command), false, false
	s.Disabled = s.Disabled || o.Entry.Disabled
	if s.prefix == nil {
		s.prefix = &runPrefix{program: o.Entry.Command[0]}
	}
	if !o.Stale && launch.CheckName(s.prefix.run.Name) == nil {
		s.Policy = s.prefix.run.Name
	}
	if why := sc.whyNotFollowed(s); why != "" {
		sc.doubt(s, why)
		s.Fixable = s.unfit == nil || original.Status == Remote
		return s
	}
	s.Status, s.Reason = Sandboxed, ""
	if len(s.added) > 0 {
		s.Reason = fmt.Sprintf("it does not get %s yet; sandbox-all grants that", strings.Join(s.added, ", "))
	}
	if len(s.refused) > 0 {
		s.Reason = joinReasons(s.Reason, "it names "+strings.Join(s.refused, ", ")+", which only allow grants")
	}
	behind := o.Behind()
	if s.sound = len(behind) == 0; !s.sound {
		s.Reason = joinReasons(s.Reason, "sandbox-all brings "+strings.Join(behind, ", ")+" of its override up to date")
	}
	s.Reason = s.scrub(joinReasons(s.Reason, "by an override in "+o.Path, s.pluginLimits()))
	return s
}

// whyNotFollowed says why a plugin's override cannot be relied on to start its server in a sandbox, or returns "".
func (sc *scanner) whyNotFollowed(s *Server) string {
	o, run := s.entry.Override, s.prefix.run
	switch {
	case s.original.Status == Remote:
		return "it is now a remote server, which its override in " + o.Path + " keeps from being used"
	case s.unfit != nil:
		return "it does not start: " + hint.Text(s.unfit)
	case o.Stale || !slices.Equal(run.Command, []string{s.Name}) || run.Client != s.file.Client.ID:
		return cmp.Or(s.prefix.fault(), "its override in "+o.Path+" starts another server")
	case run.State != "" && filepath.Clean(run.State) != sc.state.Root, run.State == "" && (s.entry.Plugin.Merged || setsHome(o.Entry)):
		return "its override may use another state folder"
	case o.Incomplete:
		return "its override in " + o.Path + " does not keep " + s.file.Client.Name + " from the extension's own entry, which can run unsandboxed"
	case loaderVariable(s.entry) != "":
		return loaderVariable(s.entry) + " in its override's env could load code into mcp-sandbox itself; remove it"
	case !harmlessTrace(run.Trace):
		return "--trace lets the server write to " + run.Trace + ", which is not a .log or .jsonl file"
	}
	return cmp.Or(sc.checkPolicy(s, run), s.prefix.fault())
}

// pluginLimits says what "sandboxed" does not cover, for a plugin's server.
func (s *Server) pluginLimits() string {
	const hooks = "the plugin's hooks and commands run outside any sandbox"
	if s.entry.Follows() || s.file.Scope == clients.Project {
		return hooks
	}
	limits := "this method was never tried on the real " + s.file.Client.Name + ", and an update of the " + string(s.file.Scope) + " undoes it"
	if s.file.Scope == clients.Extension { // one has nothing but its server
		return limits
	}
	return joinReasons(limits, hooks)
}

func joinReasons(reasons ...string) string {
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

// doubt makes a server suspect, for a reason that sandbox-all can mend.
func (sc *scanner) doubt(s *Server, why string) {
	s.Status, s.Reason, s.Fixable = Suspect, s.scrub(why), true
	sc.applyExemption(s)
}

// whyBare adds the next step to why an entry's override does not sandbox it.
func (s *Server) whyBare(why string) error {
	if s.file.Scope == clients.Project {
		return offerPortable(why)
	}
	return errors.New(why)
}
