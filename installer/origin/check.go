package origin

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
)

// Check refuses a launch that comes from a project's or a plugin's entry, if it would get what is not that project's:
// another's policy, or with no policy a path or a local address outside. p is the stored policy that it names, if any.
func (a Launch) Check(p *policy.Policy, configs []*clients.File, rules func() *files.Rules) error {
	run := a.run
	own, strangers := a.sources(configs, cmp.Or(p, &policy.Policy{}))
	command, _ := run.ParseCommand(a.system.OS) // the start says why not
	for _, s := range strangers {
		switch {
		case run.Plugin != "": // it could give that server other values for the variables that the plugin names
			if s.Cwd != "" || files.Within(files.Resolve(a.dir), files.Resolve(s.File.Project)) {
				return hint.With(fmt.Errorf("the entry %q in %s starts a plugin's server, which only the override in your own config may", s.Name, s.File.Path), "remove that entry")
			}
		case slices.ContainsFunc(own, func(o Source) bool { return Same(o.Entry, s.Entry, run) || a.fits(o) && !a.fits(s) }):
		case command.Wrapper.Name != "": // only a project's own policy can hold the user's yes
			return s.refuse(errors.New(UnconfirmedWrapper(command)))
		case p == nil:
			if err := a.keepsToProject(s, rules()); err != nil {
				return s.refuse(fmt.Errorf("has no policy, and %w", err))
			}
		case run.Portable:
			return hint.With(fmt.Errorf("this launch may be of your own entry, or of %q in %s", s.Name, s.File.Path), "give one of the two another --name")
		// A policy that no other entry is known to have was made by this one's first launch.
		case p.Config != "" || namedByUser(configs, run.Name):
			return s.refuse(fmt.Errorf("names the policy %s, which is not its own", run.Name))
		}
	}
	return nil
}

// UnconfirmedWrapper says why a project's entry with that command does not start.
func UnconfirmedWrapper(command launch.Command) string {
	return "has " + command.Wrapper.Name + " fetch secrets with your login, which it may only after your yes, or as a copy in your own config"
}

// namedByUser reports whether an entry of the user's own names a policy.
func namedByUser(configs []*clients.File, name string) bool {
	return slices.ContainsFunc(configs, func(file *clients.File) bool {
		return isUsers(file) && slices.ContainsFunc(file.Entries, func(e *clients.Entry) bool {
			run, _ := launch.ParseRun(e.Command[min(1, len(e.Command)):])
			return run.Name == name
		})
	})
}

// keepsToProject says what a launch with no policy asks for that a project's entry does not get, or returns nil.
func (a Launch) keepsToProject(s Source, rules *files.Rules) error {
	command, err := a.run.ParseCommand(a.system.OS)
	if err != nil {
		return nil // the start says why
	}
	wants := policy.Invocation{Command: command, Env: maps.Clone(a.Env), Dir: a.dir}
	for _, flag := range a.run.Env {
		if key, value, set := strings.Cut(flag, "="); set {
			wants.Env[key] = value
		}
	}
	given, anyway, err := policy.FromFlags(rules, a.run, wants)
	if err != nil {
		return nil // as above
	}
	wants.Project = cmp.Or(s.File.Project, filepath.Dir(s.File.Path))
	_, refused, err := policy.FromFlags(rules, a.run, wants)
	if code := given.Code; code != "" && !files.Within(code, files.Resolve(wants.Project)) && (files.Within(code, rules.Home) || !files.IsSystem(code, fs.ModeDir)) {
		return fmt.Errorf("its code is in %s, outside its project", code)
	}
	for _, refusal := range refused {
		if !slices.ContainsFunc(anyway, func(r policy.Refusal) bool { return r.Value == refusal.Value }) {
			return refusal.Err(a.run.Name)
		}
	}
	return err
}

func (s Source) refuse(why error) error {
	err := fmt.Errorf("the entry %q in %s %w", s.Name, s.File.Path, why)
	if !s.File.Scope.Rewritable() {
		return hint.With(err, "remove that entry")
	}
	return hint.With(err, "mcp-sandbox sandbox-all, in that project, gives it a policy of its own")
}
