// Package origin tells which entry a launch comes from, and refuses one that asks for what is not that entry's. A client does
// not say which entry it is launching, and a stranger's can spell any flag, so this is told from the configs.
package origin

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
)

// Launch is a launch, as the bridge gets it.
type Launch struct {
	system clients.System
	args   []string // those after the program
	run    launch.Run
	Env    map[string]string // the server's variables
	dir    string
}

// New describes a launch in dir. args are those after the program, of which run was made.
func New(system clients.System, run launch.Run, args, environ []string, dir string) Launch {
	a := Launch{system: system, args: args, run: run, Env: map[string]string{}, dir: dir}
	given := machine.ParseEnv(environ)
	for _, key := range run.EnvKeys() {
		a.Env[key], _ = given.Lookup(key)
	}
	return a
}

// Source is an entry that a launch may have come from.
type Source struct {
	File *clients.File
	*clients.Entry
}

// IsPlainly reports whether the launch is, word for word, the entry that p was made for, and so can gain nothing by
// coming from another. It spares such a launch the search for configs.
func (a Launch) IsPlainly(p *policy.Policy) bool {
	client, err := clients.ByID(a.run.Client)
	// A copy of the entry that names another working directory would get that.
	if err != nil || p.Config == "" || len(p.VariablePaths) > 0 || p.ProjectAccess() != "" {
		return false
	}
	file := clients.Read(a.system, p.Config, client)
	return slices.ContainsFunc(file.Entries, func(e *clients.Entry) bool {
		return a.agrees(Source{file, e}, func(foreseen, given string) bool { return foreseen == given })
	})
}

// sources returns the entries that may have made the launch: the user's and those of p's project or plugin, and the others.
func (a Launch) sources(configs []*clients.File, p *policy.Policy) (own, strangers []Source) {
	// Any word that some client might expand is taken to match.
	mayBe := func(written, given string) bool {
		return written == given || strings.ContainsAny(written, "$%{") || strings.HasPrefix(written, "~") || strings.HasPrefix(written, "./")
	}
	for _, file := range configs {
		for _, e := range file.Entries {
			switch e = e.Started(); {
			case len(e.Command) == 0 || !slices.EqualFunc(e.Command[1:], a.args, mayBe):
			case isUsers(file), file.Project != "" && files.Resolve(file.Project) == files.Resolve(p.Project),
				e.Plugin != nil && (e.Follows() && e.NamedPlugin() != "" || e.Plugin.Root == p.Plugin.Root):
				own = append(own, Source{file, e})
			default:
				strangers = append(strangers, Source{file, e})
			}
		}
	}
	return own, strangers
}

func isUsers(file *clients.File) bool {
	return file.Scope == clients.User || file.Scope == clients.Managed
}

// fits reports whether the launch is what a client is known to make of the entry, whatever it fills in.
func (a Launch) fits(s Source) bool {
	fits := func(foreseen, given string) bool {
		before, rest, open := strings.Cut(foreseen, "${")
		return foreseen == given || open && strings.HasPrefix(given, before) && strings.HasSuffix(given, rest[strings.LastIndexByte(rest, '}')+1:])
	}
	dir := s.File.Foresee(a.system, s.Entry, nil).Dir
	return a.agrees(s, fits) && (!filepath.IsAbs(dir) || fits(files.Resolve(dir), files.Resolve(a.dir)))
}

// agrees compares the launch's arguments and variables with the entry's. A variable that the entry does not set comes
// from the client.
func (a Launch) agrees(s Source, same func(foreseen, given string) bool) bool {
	process := s.File.Foresee(a.system, s.Entry, s.Command)
	for key, given := range a.Env {
		foreseen := process.Env[key]
		if _, set := s.Env[key]; !set {
			foreseen = "${" + key + "}"
		}
		if !same(foreseen, given) {
			return false
		}
	}
	return len(process.Command) > 0 && slices.EqualFunc(process.Command[1:], a.args, same)
}

// Same reports whether two entries are written alike in all that reaches a server through run.
func Same(a, b *clients.Entry, run launch.Run) bool {
	return slices.Equal(a.Command[1:], b.Command[1:]) && a.Cwd == b.Cwd &&
		!slices.ContainsFunc(run.EnvKeys(), func(key string) bool { return a.Env[key] != b.Env[key] })
}

// Portable returns the portable entry that the launch comes from, if that can be told.
//
// It prefers the innermost project that is open, then the user's own entry, and then the only one that there is.
// An entry of the user's that fits comes before all: under a project's policy, that project's code could get its secrets.
func (a Launch) Portable(configs []*clients.File) (best Source) {
	users, others := a.sources(configs, &policy.Policy{})
	others = slices.DeleteFunc(others, func(s Source) bool { return s.File.Project == "" })
	rank := func(s Source) (rank int) {
		home := cmp.Or(s.File.Project, s.Section)
		switch open := files.Within(files.Resolve(a.dir), files.Resolve(home)); {
		case home == "":
			rank = 2
		case open:
			rank = 2 + len(home)
		case len(users)+len(others) == 1:
			rank = 1
		}
		switch {
		case rank == 0 || !a.fits(s):
			return rank
		case isUsers(s.File) && rank > 1:
			return rank + 1<<17
		}
		return rank + 1<<16
	}
	highest := 0
	for _, s := range slices.Concat(others, users) {
		if r := rank(s); r > highest {
			best, highest = s, r
		}
	}
	return best
}

// Original returns the entry that a launch is the override of. It fails where, and while, the override does not stand for that.
func (a Launch) Original(configs []*clients.File) (Source, error) {
	mark := a.run.Overrides
	var nearest Source
	for _, file := range configs {
		for _, e := range file.Entries {
			mine := e.Overridden() && e.Override.Entry.Mark() == mark
			displaced := !e.Overridden() && e.DisplacedBy == clients.MarkedFile(mark)
			if (mine || displaced) && (file.Project == "" || file.Covers(a.dir)) && (nearest.File == nil || len(file.Project) > len(nearest.File.Project)) {
				nearest = Source{file, e}
			}
		}
	}
	why := "is no longer found in " + clients.MarkedFile(mark)
	switch {
	case nearest.File == nil && clients.ForOtherProject(a.run.Client, mark, a.dir):
		return nearest, plugin.Off{Why: "it runs only in the project of " + clients.MarkedFile(mark)}
	case nearest.File == nil:
	case !nearest.Overridden():
		return nearest, hint.With(fmt.Errorf("the entry %q in %s is not started, as its name is overridden for %s", nearest.Name, nearest.File.Path, nearest.DisplacedBy),
			"mcp-sandbox sandbox-all")
	case nearest.Override.Withheld != "":
		why = "is not to be started: " + nearest.Override.Withheld
	case nearest.Override.Stale:
		why = "has changed in " + nearest.File.Path
	default:
		return nearest, nil
	}
	return nearest, hint.With(errors.New("the entry that this one overrides "+why), "mcp-sandbox sandbox-all, and then restart the client")
}
