package clients

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
	"mcp-sandbox/internal/hint"
)

// pluginFolder is a folder in which a client keeps plugins or extensions.
type pluginFolder struct {
	dir     string
	machine string // the folder of its settings for the whole machine
	find    func(plugins.Search, string) ([]*plugins.Plugin, error)
	scope   Scope
	// config is the user's file that takes their overrides. Without one, their own files are rewritten.
	config string
	// entries reads a list that is not the usual table of servers.
	entries func(*finder, *File, *plugins.Plugin, plugins.List) []*Entry
}

// overriddenPlugins reads the plugins whose overrides go in each of these configs. Two configs may share a folder, and
// each then needs its own.
func (f *finder) overriddenPlugins(c *Client, configs []place) (files []*File) {
	var dirs []string
	for _, config := range configs {
		folder := c.pluginFolder(f.System, filepath.Join(config.dir, config.pattern))
		if !slices.Contains(dirs, folder.dir) || f.exists(folder.config) {
			dirs, files = append(dirs, folder.dir), append(files, f.plugins(c, folder, "")...)
		}
	}
	return files
}

// plugins returns the files that list the servers of a folder's plugins. project is the open one, or "".
func (f *finder) plugins(c *Client, folder pluginFolder, project string) (files []*File) {
	read := map[string]*File{}
	report := func(path string) *File {
		if !slices.Contains(files, read[path]) {
			files = append(files, read[path])
		}
		return read[path]
	}
	source := Source{Client: c, Scope: folder.scope}
	if folder.scope == Project {
		source.Project = project
	}
	found, err := folder.find(plugins.Search{
		OS: f.OS, Home: f.Home, Project: project, Machine: folder.machine, Getenv: f.Getenv,
		List: func(dir string) []string { return place{dir, "*"}.paths(f.listed) },
		Read: func(path string, syntax document.Syntax) (*document.Value, error) {
			if read[path] == nil {
				source.Path = path
				if read[path] = (&File{Source: source}); f.exists(path) {
					read[path].load(syntax)
				}
			}
			return read[path].root(), read[path].Err
		},
	}, folder.dir)
	strays := map[string]bool{}
	for _, p := range found {
		for _, list := range p.Lists {
			if strays[list.Path] = p.Strays(list); list.Err != nil {
				report(list.Path)
			} else if entries := f.pluginEntries(read[list.Path], folder, p, list); len(entries) > 0 {
				report(list.Path).Entries = append(read[list.Path].Entries, entries...)
			}
		}
		// What could not be read may list any server, or be a copy that the client starts.
		if len(p.Lists) == 0 || folder.config == "" {
			err = errors.Join(err, p.Err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(read)) {
		if file := read[path]; file.Err != nil && errors.Is(err, file.Err) && path != folder.config {
			report(path)
		}
		read[path].Warnings = nil // they are for the plugin's author, not its user
	}
	if folder.config == "" { // a file that is linked from two places is edited once
		return slices.DeleteFunc(files, func(file *File) bool { return !strays[file.Path] && !f.first(file.Path) })
	}
	settleNames(files)
	f.pluginErrs[folder.config] = err
	for _, file := range files {
		f.pluginErrs[folder.config] = cmp.Or(f.pluginErrs[folder.config], file.Err)
	}
	return files
}

func (f *finder) pluginEntries(file *File, folder pluginFolder, p *plugins.Plugin, list plugins.List) (entries []*Entry) {
	switch {
	case p.Strays(list):
		return []*Entry{{Name: p.ID, Command: []string{list.Path}, Fixed: "the plugin takes its servers from a file outside its own folder"}}
	case list.Bundle:
		name := list.Table.Text()
		return []*Entry{{Name: filepath.Base(name), Command: []string{name}, Fixed: "it is a bundle, which " + file.Client.Name + " unpacks and starts itself"}}
	case folder.entries != nil:
		entries = folder.entries(f, file, p, list)
	default:
		for _, v := range list.Table.Children() {
			if e := file.entry(table{}, listed{v.Key, append(slices.Clip(list.Keys), v.Key), v}); !e.idle() {
				entries = append(entries, e)
			}
		}
	}
	for _, e := range entries {
		e.Plugin, e.Disabled, e.Fixed = p, e.Disabled || p.Off != "", cmp.Or(e.Fixed, p.Fixed)
		switch {
		case p.Err != nil:
			e.Fixed = p.Err.Error()
		case list.Table.Kind() == document.Array:
			e.Fixed = file.at(e.value, "it is in a list, and has no name")
		}
		if folder.config != "" {
			file.giveOverride(e, folder.config)
			continue
		}
		if file.root().Get(e.keys...) != e.value {
			e.Fixed = cmp.Or(e.Fixed, file.at(e.value, "it is in a list, where it cannot be rewritten"))
		}
		if slices.ContainsFunc(e.EnvKeys(), func(key string) bool { return strings.Contains(key, "$") }) {
			e.Fixed = cmp.Or(e.Fixed, file.at(e.value, "the name of one of its variables has a $, which %s may replace among our flags", file.Client.Name))
		}
		if e.envFile != "" {
			e.envFile = p.Fill(plugins.Launch{Command: []string{e.envFile}}, "", nil).Command[0]
			f.readEnvFile(file, e)
		}
	}
	return entries
}

// giveOverride adds what the user's config says of a plugin's server, and the place of its override there.
func (f *File) giveOverride(e *Entry, config string) {
	p := e.Plugin
	if e.namesBridge() {
		// An editor may load the same plugin, and has it rewritten. The override starts the server itself, under its own policy.
		editor, own := e.flag("--client"), e.Command[slices.Index(e.Command, "--")+1:]
		if editor == "" || editor == f.Client.ID || len(own) == 0 || e.Mark() != "" {
			e.Plugin, e.Fixed = nil, "it comes with a plugin, which launches mcp-sandbox by itself"
			return
		}
		e.Command = own
	}
	if on := p.Choices.Get(e.Name, "enabled"); on != nil {
		e.Disabled = on.Text() == "false" || p.Off != ""
	}
	for _, list := range p.Extras {
		extra := f.entry(table{}, listed{value: list.Table.Get(e.Name)})
		e.Passed = append(e.Passed, extra.Passed...)
		maps.DeleteFunc(e.Env, func(key, value string) bool { return value == "${"+key+"}" && slices.Contains(extra.Passed, key) })
	}
	foreseen := e.fill("", nil)
	if e.Cwd == "" && foreseen.Dir != "" { // the client starts it in its plugin
		e.Cwd = "."
	}
	switch kept := foreseen.Kept; {
	case kept != "":
		e.Fixed = cmp.Or(e.Fixed, fmt.Sprintf("it needs its setting %s, which %s keeps where the bridge cannot read it", kept, f.Client.Name))
	case strings.Contains(p.ID+e.Name, "$"):
		e.Fixed = cmp.Or(e.Fixed, "its name has a $, which "+f.Client.Name+" may replace in an override")
	}
	e.Override = &Override{Path: config, Table: []string{cmp.Or(f.Client.key, "mcpServers")}, Name: p.Prefix + e.Name}
}

// settleNames leaves each override to one server, which is switched on if any is. A plugin that lists a name twice has one
// server of it, but only an override is sure to replace both.
func settleNames(files []*File) {
	holders := map[string]*Entry{}
	for _, disabled := range []bool{false, true} {
		for _, file := range files {
			file.Entries = slices.DeleteFunc(file.Entries, func(e *Entry) bool {
				if e.Override == nil || e.Disabled != disabled {
					return false
				}
				switch holder := holders[e.Override.Name]; {
				case holder == nil:
					holders[e.Override.Name] = e
				case holder.Plugin.ID == e.Plugin.ID && (e.Remote || !holder.Remote && holder.Fixed == ""):
					return true
				default:
					e.Override, e.Fixed = nil, "the plugin "+holder.Plugin.ID+" has a server of the same name, and only one of them starts"
				}
				return false
			})
		}
	}
}

// Follows reports whether the entry is a plugin's whose override, once added, starts what the plugin then lists.
func (e *Entry) Follows() bool { return e.Plugin != nil && e.Override != nil }

func (e *Entry) fill(project string, lookup plugins.Lookup) plugins.Filled {
	return e.Plugin.Fill(plugins.Launch{Command: e.Command, Env: e.Env, Passed: e.Passed, Dir: e.Cwd}, project, lookup)
}

// expandPlugin is Expand for a plugin's entry.
func (f *File) expandPlugin(s System, e *Entry, command []string) Process {
	var lookup plugins.Lookup
	if s.Getenv != nil {
		lookup = func(name string) (string, bool) { return s.Getenv(name), s.Getenv(name) != "" }
	}
	part := *e
	part.Command = command
	filled := part.fill("", lookup)
	p := Process{Command: filled.Command, Env: filled.Env, Dir: filled.Dir}
	if !e.Follows() { // an editor goes on to fill in its own variables
		p = f.Expand(s, &Entry{Env: p.Env, Cwd: p.Dir}, p.Command)
	}
	p.Plugin = filled
	return p
}

// PluginServer is a plugin's server as its client would start it now.
type PluginServer struct {
	plugins.Filled
	Plugin *plugins.Plugin
	// Off says where it is switched off, if it is. Filled is then empty.
	Off string
	// Withheld are the settings for which it does not get the open project's value.
	Withheld []string
}

// ReadPluginServer reads the server that an override in config stands for, with that project open. With anywhere, it is
// enough that the plugin is switched on for some project. allowed are the variables that the user has allowed it.
func (c *Client) ReadPluginServer(s System, config, id, name, project string, anywhere bool, allowed []string, lookup plugins.Lookup) (PluginServer, error) {
	if c.pluginFolder == nil {
		return PluginServer{}, hint.With(errors.New(c.Name+" starts its plugins' servers itself"), "remove this entry")
	}
	f, switchedIn := newFinder(s), project
	if anywhere {
		switchedIn = ""
	}
	for _, file := range f.plugins(c, c.pluginFolder(s, config), switchedIn) {
		for _, e := range file.Entries {
			if e.Plugin == nil || e.Plugin.ID != id || e.Name != name || e.Remote {
				continue
			}
			switch server := (PluginServer{Plugin: e.Plugin}); {
			case e.Disabled && e.Plugin.Err == nil:
				server.Off = cmp.Or(e.Plugin.Off, "in "+config+" or by the plugin itself")
				return server, nil
			case e.Fixed != "":
				return server, hint.With(fmt.Errorf("%s of the plugin %s is not started: %s", name, id, e.Fixed), "correct that, or see mcp-sandbox scan")
			default:
				server.Withheld = e.Plugin.TakeFromProject(allowed)
				if server.Filled = e.fill(project, lookup); server.Lacks != "" {
					return server, hint.With(fmt.Errorf("%s of the plugin %s needs %s", name, id, server.Lacks), "configure the plugin in %s", c.Name)
				}
				return server, nil
			}
		}
	}
	if err := f.pluginErrs[config]; err != nil {
		return PluginServer{}, err
	}
	return PluginServer{}, hint.With(fmt.Errorf("the plugin %s is gone, or no longer starts a server %s", id, name), "mcp-sandbox sandbox-all removes this entry")
}

// managed reads those of the whole machine's configs that exist.
func (f *finder) managed(c *Client, paths ...string) (files []*File) {
	for _, path := range paths {
		if f.exists(path) {
			file := f.read(Source{Client: c, Path: path, Scope: Managed})
			file.markFixed("it is set for the whole machine, by an administrator")
			files = append(files, file)
		}
	}
	return files
}

// markFixed says why none of the file's entries can be rewritten.
func (f *File) markFixed(reason string) {
	for _, e := range f.Entries {
		e.Fixed = reason
	}
}
