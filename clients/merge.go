package clients

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
)

// layerCodex merges as Codex does: a profile or a project over the user's file, over the machine's, with the
// managed file above all.
func layerCodex(f *finder, files []*File) {
	byPath := map[string]map[string]*Entry{}
	for _, file := range files {
		byPath[file.Path] = map[string]*Entry{}
		for _, e := range file.Entries {
			byPath[file.Path][e.Name] = e
		}
	}
	managedPath, requirementsPath := codexSystemFile(f.System, "managed_config.toml"), codexSystemFile(f.System, "requirements.toml")
	machine, managed := byPath[codexSystemFile(f.System, "config.toml")], byPath[managedPath]
	required := allowlist.Foreign(f.consult(requirementsPath, document.TOML).Get("mcp_servers"))
	for _, file := range files {
		if file.Scope.Rewritable() {
			user := byPath[codexFileBeneath(f.System, file)]
			for _, e := range file.Entries {
				e.mergeOver(cmp.Or(user[e.Name], machine[e.Name]))
				if above := managed[e.Name]; above != nil && (!above.Spelling.NoCommand || !above.Spelling.NoArgs) {
					e.Command, e.Fixed = above.Over(e.Command), managedPath+" overrides its command"
				} else if required.Get(e.Name, "identity", "command") != nil {
					e.Fixed = requirementsPath + " allows it by its command, so a rewrite would switch it off"
				}
			}
		}
	}
	for _, file := range files {
		file.dropIdleEntries()
	}
}

// dropIdleEntries removes those that have no command even when merged.
func (f *File) dropIdleEntries() {
	f.Entries = slices.DeleteFunc(f.Entries, func(e *Entry) bool {
		idle := len(e.Command) == 0 && !e.Remote && e.value.Get("command").Kind() <= document.String
		if idle && f.Scope.Rewritable() {
			f.warn(e.value, "%q has neither a command nor a URL, which stops Codex from loading", e.Name)
		}
		return idle
	})
}

// codexFileBeneath returns the user file that a profile or a project is laid over, or "".
func codexFileBeneath(s System, file *File) string {
	switch profile, _ := filepath.Match("*.config.toml", filepath.Base(file.Path)); {
	case file.Scope == Project:
		return filepath.Join(codexHomes(s)[0], "config.toml")
	case profile:
		return filepath.Join(filepath.Dir(file.Path), "config.toml")
	}
	return ""
}

func (e *Entry) mergeOver(base *Entry) {
	if base == nil {
		return
	}
	e.Base = base
	e.Command = e.Over(base.Command)
	e.Remote = len(e.Command) == 0 && (e.Remote || base.Remote)
	env := maps.Clone(base.Env)
	maps.Copy(env, e.Env)
	e.Env = env
	e.Cwd = cmp.Or(e.Cwd, base.Cwd)
	e.ToolTimeout = cmp.Or(e.ToolTimeout, base.ToolTimeout)
	if e.value.Get("env_vars") == nil {
		e.Passed = base.Passed
	}
	if e.value.Get("enabled") == nil {
		e.Disabled = base.Disabled
	}
}

// Partial reports whether the entry takes its program or its arguments from the entry beneath.
func (e *Entry) Partial() bool { return e.Base != nil && (e.Spelling.NoCommand || e.Spelling.NoArgs) }

// Inherits reports whether the entry takes both from the entry beneath.
func (e *Entry) Inherits() bool { return e.Base != nil && e.Spelling.NoCommand && e.Spelling.NoArgs }

// Over returns the command that the entry would have if the entry beneath it had the command base.
func (e *Entry) Over(base []string) []string {
	program, args := e.value.Get("command").Text(), texts(e.value.Get("args"))
	if len(base) > 0 && e.Spelling.NoCommand {
		program = base[0]
	}
	if len(base) > 0 && e.Spelling.NoArgs {
		args = base[1:]
	}
	if program == "" {
		return nil
	}
	return append([]string{program}, args...)
}
