package clients

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
	"mcp-sandbox/clients/where"
	"mcp-sandbox/internal/peek"
)

// This file says how each client lets the user's config override a project's entry. Claude Code has a list for each project,
// whose entries win. In Codex and Gemini CLI the project wins, so the override gets another name, and the original's name is
// switched off. Devin has a file for the user in each project, and opencode.go has its own way.

// overrider is one client's way.
type overrider struct {
	// place returns what gives each entry of a project's file its Override. files are all of the client's.
	place func(f *finder, files []*File, file *File) func(*Entry) *Override
	// off returns what switches a name off in the user's file. It is nil if overrides keep their names.
	off func(name string) Amendment
	// everywhere says that an override keeps the client from every other entry of its original's name. Otherwise hides tells
	// from which, if from any.
	everywhere bool
	hides      func(o *Override, original *File, n Namesake) bool
	// personal ends the names of the files in a project that are the user's own, if overrides go there.
	personal string
	// topOnly says that a project's file does not count in the folders below.
	topOnly bool
	// sound reports whether the client accepts a key. It is set where one that it does not can keep the user's whole config from loading.
	sound func(*document.Value) bool
}

// unfitKey says which of an entry's keys must not be copied to the user's config, or returns "". The client reads those
// itself, also where the bridge would start nothing.
func (way overrider) unfitKey(e *Entry) string {
	for _, v := range e.otherKeys() {
		switch {
		case len(e.Command) == 0:
		case slices.Contains([]string{"url", "httpUrl", "tcp"}, v.Key), v.Key == "type" && v.Text() != "stdio" && (v.Text() != "local" || !e.oneList):
			return "its " + v.Key + " could have the client connect to a remote server in place of its command"
		case way.sound != nil && !way.sound(v):
			return "its " + v.Key + " might keep your own config from loading"
		}
	}
	return ""
}

// soundInCodex reports whether Codex is known to accept a key of a server that has a command.
func soundInCodex(v *document.Value) bool {
	all := func(kind document.Kind, sound func(*document.Value) bool) bool {
		return v.Kind() == kind && !slices.ContainsFunc(v.Children(), func(item *document.Value) bool { return !sound(item) })
	}
	switch v.Key {
	case "startup_timeout_sec", "tool_timeout_sec":
		seconds, err := strconv.ParseFloat(v.Text(), 64)
		return v.Kind() == document.Scalar && err == nil && seconds >= 0 && seconds < 1<<31
	case "startup_timeout_ms":
		_, err := strconv.ParseUint(strings.ReplaceAll(v.Text(), "_", ""), 10, 31)
		return v.Kind() == document.Scalar && err == nil
	case "enabled", "required", "supports_parallel_tool_calls":
		return v.Kind() == document.Scalar && (v.Text() == "true" || v.Text() == "false")
	case "env_vars", "enabled_tools", "disabled_tools":
		return all(document.Array, func(item *document.Value) bool { return item.Kind() == document.String })
	case "default_tools_approval_mode", "approval_mode":
		return slices.Contains([]string{"auto", "prompt", "approve"}, v.Text())
	case "tools":
		return all(document.Table, func(tool *document.Value) bool {
			return len(tool.Children()) == 1 && tool.Get("approval_mode") != nil && soundInCodex(tool.Children()[0])
		})
	}
	return false
}

// switchCommand is the command of an entry that is only there to be off.
const switchCommand = "switched-off-by-mcp-sandbox"

// alias is the name for an override that cannot have its original's.
func alias(name, file string) string {
	return fmt.Sprintf("%s-%.3x", name, sha256.Sum256([]byte(file)))
}

// switchesOff returns the name that must be off for an override to run alone, or "".
func (e *Entry) switchesOff() string {
	if name := e.Name[:max(strings.LastIndexByte(e.Name, '-'), 0)]; e.Mark() != "" && alias(name, MarkedFile(e.Mark())) == e.Name {
		return name
	}
	return ""
}

// needsOff reports whether one of the file's overrides needs that name off.
func (f *File) needsOff(name string) bool {
	return slices.ContainsFunc(f.Entries, func(e *Entry) bool { return e.switchesOff() == name })
}

// hasOff reports whether the file switches a name off as an override would.
func (f *File) hasOff(name string) bool {
	a := f.Client.overrider.off(name)
	if a.Value.Key == "" {
		return slices.Contains(texts(f.root().Get(a.Keys...)), name)
	}
	return !slices.ContainsFunc(a.Value.Children(), func(v *document.Value) bool {
		return f.root().Get(a.Keys...).Get(name, v.Key).Text() != v.Text()
	})
}

// HoldsOverrides reports whether the file is of a kind that overrides are added to.
func (f *File) HoldsOverrides() bool {
	personal := f.Client.overrider.personal
	return f.Scope == User || f.Scope == Project && personal != "" && strings.HasSuffix(f.Path, personal)
}

// overridden returns the project files that the user's overrides name, so that they are found from anywhere.
func (f *finder) overridden(files []*File) (sources []Source) {
	for _, file := range files {
		for _, e := range file.Entries {
			path := MarkedFile(e.Mark())
			if project, ok := file.Client.projectOf(path); ok && file.HoldsOverrides() {
				sources = append(sources, file.Client.inProject(f.System, path, project))
			}
		}
	}
	return sources
}

// hideSwitches drops the entries that only switch off a name for an override. Without one, they are listed as left over.
func hideSwitches(files []*File) {
	for _, file := range files {
		all := *file
		file.Entries = slices.DeleteFunc(slices.Clone(file.Entries), func(e *Entry) bool { return e.Mark() == "#" && all.needsOff(e.Name) })
	}
}

// placeOverrides says where the override of each project's entry would be, and which other entries that displaces.
func (f *finder) placeOverrides(c *Client, files []*File) {
	way := c.overrider
	if way.place == nil {
		return
	}
	namesakes := map[string][]Namesake{}
	for _, file := range files {
		var place func(*Entry) *Override
		if file.Scope == Project && len(file.Entries) > 0 && !file.Guessed && !file.HoldsOverrides() {
			place = way.place(f, files, file)
		}
		for _, e := range file.Entries {
			if place != nil && e.value != nil && e.Plugin == nil {
				if e.Override = place(e); e.Override.Withheld == "" {
					e.Override.Withheld = way.unfitKey(e)
				}
			}
			if e.Follows() && e.Plugin.Merged {
				e.Override.Gap = f.outrankedInGemini(files, e.Name)
			}
			if e.Mark() == "" && !e.Disabled {
				namesakes[e.Name] = append(namesakes[e.Name], Namesake{file, e})
			}
		}
	}
	for _, file := range files {
		for _, e := range file.Entries {
			if o := e.Override; o != nil && file.Scope == Project {
				o.Displaces = slices.DeleteFunc(slices.Clone(namesakes[e.Name]), func(n Namesake) bool {
					return n.Entry == e || !way.everywhere && (way.hides == nil || !way.hides(o, file, n))
				})
			}
		}
	}
}

// shadows reports whether an override in Claude Code's list for a repository hides a namesake that the original does not.
func (o *Override) shadows(original *File, n Namesake) bool {
	if n.File.Scope == User {
		return n.Entry.Section == "" && where.Checkout(peek.Resolved(original.Project)) != peek.Resolved(original.Project)
	}
	return n.File.Scope == Project && n.Entry.Override != nil && slices.Equal(n.Entry.Override.Table, o.Table)
}

// Covers reports whether a client that is started in dir reads this file of a project.
func (f *File) Covers(dir string) bool {
	dir, project := peek.Resolved(dir), peek.Resolved(f.Project)
	if f.Client.overrider.topOnly {
		return dir == project
	}
	return where.Within(dir, project) && where.Repository(dir) == where.Repository(project)
}

// userFilesNamed returns the user's files of that name, in an order that no variable changes.
func userFilesNamed(files []*File, name string) []*File {
	named := slices.DeleteFunc(slices.Clone(files), func(file *File) bool { return file.Scope != User || filepath.Base(file.Path) != name })
	slices.SortFunc(named, func(a, b *File) int { return cmp.Compare(a.Path, b.Path) })
	return named
}

// in puts the override into the first of the user's files under which the original runs, or says that there is none.
func (o *Override) in(running []*File, none string) *Override {
	if len(running) == 0 {
		o.Withheld = none
		return o
	}
	if o.Path = running[0].Path; len(running) > 1 {
		o.Gap = "it also runs, with no override, under " + running[1].Path
	}
	return o
}

// claudeView is what Claude Code has been told about one project.
type claudeView struct {
	state    *document.Value   // the project's part of .claude.json
	settings []*document.Value // those that count, the strongest first
}

func (f *finder) claudeView(user *File, key, dir string) claudeView {
	v := claudeView{state: user.root().Get("projects", key)}
	// A repository can hold settings, so its own count only once the user trusts it.
	if v.state.Get("hasTrustDialogAccepted").Text() != "true" {
		dir = ""
	}
	folder := claudePlugins(f.System, user.Path)
	for _, path := range plugins.ClaudeSettings(folder.machine, folder.dir, dir) {
		v.settings = append(v.settings, f.consult(path, document.JSON))
	}
	v.settings = slices.Insert(v.settings, 1, v.state)
	return v
}

// items returns a list as all the settings add to it.
func (v claudeView) items(list string) (items []*document.Value) {
	for _, settings := range v.settings {
		items = append(items, settings.Get(list).Children()...)
	}
	return items
}

func (v claudeView) approves(name string) bool {
	named := func(item *document.Value) bool { return item.Text() == name }
	all := ""
	for _, settings := range v.settings {
		all = cmp.Or(all, settings.Get("enableAllProjectMcpServers").Text())
	}
	return !slices.ContainsFunc(v.items("disabledMcpjsonServers"), named) && (all == "true" || slices.ContainsFunc(v.items("enabledMcpjsonServers"), named))
}

// judgesCommands reports whether a list would take an override for another server than its original.
func (v claudeView) judgesCommands(command []string) bool {
	allowed := v.items("allowedMcpServers")
	return !slices.ContainsFunc(allowed, allowlist.IsMarker) && slices.ContainsFunc(allowed, func(item *document.Value) bool { return item.Get("serverCommand") != nil }) ||
		slices.ContainsFunc(v.items("deniedMcpServers"), func(item *document.Value) bool {
			return slices.EqualFunc(command, texts(item.Get("serverCommand")), func(word, denied string) bool { return word == denied || strings.Contains(word, "${") })
		})
}

// otherReaders returns the Gap and the Caveat for the other clients that start what a project's .mcp.json lists.
func (f *finder) otherReaders(dir string) (gap, caveat string) {
	const starts = ", and starts it from the same file with no override"
	for _, folder := range f.withOverride("COPILOT_HOME", filepath.Join(f.Home, ".copilot")) {
		if f.exists(folder) { // it can also be trusted for one session, which leaves no record
			caveat = "only for Claude Code: Copilot CLI would start it unsandboxed, unless you use sandbox-all --portable"
		}
		config := f.consult(filepath.Join(folder, "config.json"), document.JSON)
		trusted := texts(cmp.Or(config.Get("trustedFolders"), config.Get("trusted_folders")))
		if slices.ContainsFunc(trusted, func(top string) bool { return filepath.IsAbs(top) && where.Within(dir, peek.Resolved(top)) }) {
			gap = "Copilot CLI trusts its project" + starts
		}
	}
	if slices.ContainsFunc(vscode().projects(f, nil), func(opened string) bool { return sameFile(opened, dir) }) {
		gap = "VS Code has opened its project" + starts
	}
	return gap, caveat
}

func overrideInClaudeCode(f *finder, files []*File, file *File) func(*Entry) *Override {
	dir := peek.Resolved(file.Project)
	key := filepath.ToSlash(cmp.Or(where.Repository(dir), dir))
	users := userFilesNamed(files, claudeState)
	views, inner := map[*File]claudeView{}, map[string]claudeView{}
	for _, user := range users {
		views[user] = f.claudeView(user, key, dir)
		// A repository within this one reads the file too, and has a list of its own.
		for _, p := range user.root().Get("projects").Children() {
			if where.Within(p.Key, dir) && filepath.ToSlash(cmp.Or(where.Repository(p.Key), peek.Resolved(p.Key))) != key {
				inner[p.Key] = f.claudeView(user, p.Key, p.Key)
			}
		}
	}
	gap, caveat := f.otherReaders(dir)
	return func(e *Entry) *Override {
		o := &Override{Table: []string{"projects", key, "mcpServers"}, Name: e.Name, Gap: gap, Caveat: caveat}
		for _, user := range users {
			if ours, _ := user.overrideAt(o.Table, o.Name); ours != nil {
				o.Path = user.Path
			}
		}
		running := slices.DeleteFunc(slices.Clone(users), func(user *File) bool { return !views[user].approves(e.Name) })
		for project, view := range inner {
			if view.approves(e.Name) && f.consult(filepath.Join(project, ".mcp.json"), document.JSON).Get("mcpServers", e.Name) == nil {
				o.Gap = "Claude Code also starts it in a repository inside its project, with no override"
			}
		}
		if len(running) > 0 && views[running[0]].judgesCommands(e.Command) {
			o.Withheld = "Claude Code's settings allow or deny servers by their commands"
		}
		return o.in(running, "you have not approved it in Claude Code")
	}
}

// offInCodex has a command, as Codex does not load at all if an entry has none.
func offInCodex(name string) Amendment {
	entry := document.NewTable(name, document.NewString("command", switchCommand), document.NewScalar("enabled", "false"))
	return Amendment{Keys: []string{"mcp_servers"}, Value: entry}
}

func overrideInCodex(f *finder, files []*File, file *File) func(*Entry) *Override {
	users := userFilesNamed(files, "config.toml")
	trusting := slices.DeleteFunc(slices.Clone(users), func(user *File) bool {
		for _, dir := range []string{file.Project, where.Checkout(peek.Resolved(file.Project)), where.Repository(file.Project)} {
			for _, p := range user.root().Get("projects").Children() {
				if level := p.Get("trust_level").Text(); level != "" && sameFile(f.expandTilde(strings.TrimPrefix(p.Key, `\\?\`)), dir) {
					return level != "trusted"
				}
			}
		}
		return true
	})
	requirements := codexSystemFile(f.System, "requirements.toml")
	limited := allowlist.Foreign(f.consult(requirements, document.TOML).Get("mcp_servers")) != nil
	return func(e *Entry) *Override {
		o := renamed(users, file, e, "mcp_servers")
		switch {
		case e.Base != nil:
			o.Withheld = "Codex merges it with an entry of that name in another file"
		case e.value.Get("enabled").Text() == "true":
			o.Withheld = "it sets enabled = true, which outranks your own config"
		case limited:
			o.Withheld = requirements + " allows servers by name"
		}
		return o.in(trusting, "Codex does not trust its project")
	}
}

func offInGemini(name string) Amendment {
	return Amendment{Keys: []string{"mcp", "excluded"}, Value: document.NewString("", name)}
}

func overrideInGemini(f *finder, files []*File, file *File) func(*Entry) *Override {
	users := userFilesNamed(files, "settings.json")
	usual := inGeminiFolders(f.System, "settings.json")[0].paths(f.listed)[0]
	return func(e *Entry) *Override {
		o := renamed(users, file, e, "mcpServers")
		o.Path = cmp.Or(o.Path, usual)
		for _, other := range files {
			switch mcp := other.root().Get("mcp"); {
			case other != file && other.Scope != Managed && !sameFile(other.Path, o.Path):
			case mcp.Get("allowed") != nil && (other == file || !allowlist.Kept(mcp.Get("allowed"))):
				o.Withheld = "mcp.allowed in " + other.Path + " allows servers by name"
			case other.hasOff(e.Name) && !other.needsOff(e.Name):
				o.Withheld = "mcp.excluded in " + other.Path + " switches it off"
			}
		}
		return o
	}
}

const devinPersonal = ".local.json"

func overrideInDevin(_ *finder, files []*File, file *File) func(*Entry) *Override {
	return func(e *Entry) *Override {
		o := &Override{Path: strings.TrimSuffix(file.Path, ".json") + devinPersonal, Table: []string{"mcpServers"}, Name: e.Name, InProject: true}
		o.Caveat = "by a method that was never tried on the real Devin"
		o.withholdIfMerged(slices.DeleteFunc(slices.Clone(files), func(other *File) bool { return other.Scope == User }), file, e)
		return o
	}
}

// withholdIfMerged is for a client that may merge the entries of one name, key by key. The override would outrank what another
// file says of the server, and would start in the original's cwd.
func (o *Override) withholdIfMerged(files []*File, file *File, e *Entry) {
	if e.Cwd != "" && !filepath.IsLocal(e.Cwd) {
		o.Withheld = "its cwd is not a relative path in its project"
	}
	for _, other := range files {
		near := other.Project == "" || other.Covers(file.Project) || file.Covers(other.Project)
		has := func(t table) bool { return other.root().Get(t.keys...).Get(e.Name) != nil }
		if other != file && !sameFile(other.Path, o.Path) && slices.ContainsFunc(other.tables(), has) && near {
			o.Withheld = file.Client.Name + " merges it with an entry of that name in " + other.Path
		}
	}
}

// renamed returns an override with a name of its own. Its Path is set if one of the user's files has it.
func renamed(users []*File, file *File, e *Entry, table string) *Override {
	o := &Override{Table: []string{table}, Name: alias(e.Name, file.Path), off: e.Name}
	o.Note = fmt.Sprintf("%s now calls it %s, so what you have allowed its tools by name no longer applies", file.Client.Name, o.Name)
	for _, user := range users {
		if ours, _ := user.overrideAt(o.Table, o.Name); ours != nil {
			o.Path = user.Path
		}
	}
	return o
}

// RenamesOverrides reports whether the override of a project's entry has another name, while the original's is off in every project.
func (c *Client) RenamesOverrides() bool { return c.overrider.off != nil }

// OverridesEverywhere reports whether the override of a project's entry keeps the client from that name in every project.
func (c *Client) OverridesEverywhere() bool { return c.overrider.everywhere }

// ForOtherProject reports whether a mark names a project's file that the client does not read when it is started in dir.
func ForOtherProject(client, mark, dir string) bool {
	c, err := ByID(client)
	if err != nil {
		return false
	}
	project, ok := c.projectOf(MarkedFile(mark))
	return ok && !(&File{Source: Source{Client: c, Project: project}}).Covers(dir)
}
