package clients

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcp-sandbox/clients/cmdline"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/clients/plugins"
	"mcp-sandbox/internal/hint"
)

// Entry is one server as its client sees it: merged with entries beneath it, and with variables not yet expanded.
type Entry struct {
	Name string
	// Section is the project that the entry is listed under, in a user file that has a list for each. Names are
	// unique only within one.
	Section string
	// Command is the program and its arguments. It is empty for a remote server.
	Command []string
	Remote  bool
	// Env has the variables that the entry sets, those of its env file included.
	Env map[string]string
	// EnvFile is the path of the entry's env file, if that was read. Loaded names the variables that it has.
	EnvFile string
	Loaded  []string
	// Passed names variables that the client hands on from its own environment.
	Passed      []string
	Cwd         string
	Disabled    bool
	ToolTimeout time.Duration // zero if the entry sets none
	// Fixed says why the entry cannot be rewritten, if so.
	Fixed string
	// Garbled has the words of a command that cannot be read into Command, so that a change to it still shows.
	Garbled []string
	// Base is the entry of the same name in another file, over which this one is merged.
	Base *Entry
	// Spelling is how the entry writes its command.
	Spelling Spelling
	// Override is set if the entry can be replaced from the user's config.
	Override *Override
	// DisplacedBy is the file of a namesake whose override keeps the client from starting this entry as it is written.
	DisplacedBy string
	// Plugin is the plugin or extension that it comes with, if that is one whose servers can be sandboxed.
	Plugin *plugins.Plugin

	value   *document.Value // the table that holds the program and args
	keys    []string        // those that lead to value
	program string          // the program's key
	envKey  string          // that of its variables
	oneList bool            // the program's key holds the arguments too
	envFile string
	typed   []string // the keys of the table whose type lets Claude Desktop pass over the command
}

// EnvKeys returns the names of all variables that the entry gives its server, sorted.
func (e *Entry) EnvKeys() []string {
	keys := slices.AppendSeq(slices.Clone(e.Passed), maps.Keys(e.Env))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// URL returns the address of a remote server, or "".
func (e *Entry) URL() string {
	if e == nil {
		return ""
	}
	return cmp.Or(e.value.Get("url").Text(), e.value.Get("httpUrl").Text(), e.Base.URL())
}

// idle reports whether the entry names nothing to start or to connect to.
func (e *Entry) idle() bool { return len(e.Command) == 0 && !e.Remote && e.Fixed == "" }

// entries reads a table of servers into file. One with no command is kept if it may yet get one from beneath.
func (f *finder) entries(file *File, t table) {
	servers := file.root().Get(t.keys...)
	kind, fault := document.Table, "%q does not map names to servers"
	if t.list {
		kind, fault = document.Array, "%q is not a list of servers"
	}
	if servers.Kind() != kind {
		if len(servers.Children()) > 0 || servers.Text() != "" {
			file.Err = hint.With(errors.New(file.at(servers, fault, servers.Key)), "correct that line")
		}
		return
	}
	for _, server := range t.servers(file.root()) {
		v := server.value
		if v.Kind() != document.Table {
			file.warn(v, "%q is not a server entry", server.name)
			continue
		}
		e := file.entry(t, server)
		if e.idle() && file.Client.layer == nil {
			if !t.settings {
				file.warn(v, "%q has neither a command nor a URL", server.name)
			}
			continue
		}
		f.readEnvFile(file, e)
		file.Entries = append(file.Entries, e)
	}
}

// entry reads one server. Its launch may be in a table within it.
func (f *File) entry(t table, server listed) *Entry {
	form, whole := cmp.Or(t.form, &f.Client.form), server.value
	e := &Entry{
		Name: server.name, Section: t.section, Env: map[string]string{},
		keys: server.keys, program: cmp.Or(form.program, "command"), envKey: cmp.Or(form.env, "env"), oneList: form.oneList,
	}
	v := whole
	if f.Client.nested != nil {
		if key, program := f.Client.nested(whole); key != "" {
			v, e.keys, e.program = whole.Get(key), append(e.keys, key), program
		}
	}
	if e.value = v; !form.noCwd {
		e.Cwd = v.Get("cwd").Text()
	}
	// Which of the two runs depends on the client's version, so neither can be vouched for.
	if v != whole && whole.Get("command").Text() != "" {
		e.Fixed, e.Garbled = f.at(whole, "it has both a command and a %s; remove one", v.Key), slices.Concat(e.launchWords(whole), e.launchWords(v))
		return e
	}
	for _, variable := range v.Get(e.envKey).Children() {
		if variable.Key != "" && variable.Kind() != document.Null {
			e.Env[variable.Key] = variable.Text()
		}
	}
	e.Disabled = form.off != "" && whole.Get(form.off).Text() == "true" || form.on != "" && whole.Get(form.on).Text() == "false"
	if e.ToolTimeout = timeout(whole.Get("timeout"), form.timeout); form.envFile {
		e.envFile = whole.Get("envFile").Text()
	}
	if f.Client.details != nil {
		f.Client.details(whole, e)
	}
	if e.readCommand(f); len(e.Command) > 0 && e.Fixed == "" {
		if why := f.doc.Obstacle(v, e.program, "args"); why != "" {
			e.Fixed = f.at(whole, "%s", why)
		}
	}
	return e
}

// readCommand reads the program and its arguments, or else notices a URL.
func (e *Entry) readCommand(f *File) {
	v := e.value
	command, args := v.Get(e.program), v.Get("args")
	notString := func(item *document.Value) bool { return item.Kind() != document.String }
	if e.oneList && command.Kind() > document.Null {
		if e.Command = texts(command); command.Kind() != document.Array || slices.ContainsFunc(command.Children(), notString) {
			e.Command, e.Fixed, e.Garbled = nil, f.at(command, "command is not a list of strings"), allTexts(command)
		}
		return
	}
	e.Spelling = Spelling{
		NoCommand: command == nil,
		NoArgs:    args == nil,
		NullArgs:  args.Kind() == document.Null,
		NoHeader:  v.Implied(),
	}
	switch {
	case command.Kind() > document.Null && notString(command):
		e.Fixed, e.Garbled = f.at(command, "command is not a string"), e.launchWords(v)
	case command.Text() == "":
		e.Remote = v.Get("url").Text()+v.Get("serverUrl").Text()+v.Get("httpUrl").Text()+v.Get("uri").Text() != ""
	case f.Client.splits && len(args.Children()) == 0 && args.Text() == "":
		e.readLine(f, command)
	default:
		e.Command = append([]string{command.Text()}, texts(args)...)
		if literal := f.doc.Literal(command); literal != "" && f.syntax() == document.YAML {
			e.Spelling.Line, e.Spelling.Literal = command.Text(), literal
		}
	}
	if e.Spelling.NullArgs {
		e.Spelling.Null = f.doc.Literal(args)
	}
	if args.Kind() > document.Null && (args.Kind() != document.Array || slices.ContainsFunc(args.Children(), notString)) {
		e.Fixed = f.at(args, "args is not a list of strings")
		if nested := func(item *document.Value) bool { return len(item.Children()) > 0 }; args.Kind() != document.Array || slices.ContainsFunc(args.Children(), nested) {
			e.Garbled = e.launchWords(v)
		}
	}
}

// launchWords returns the texts of a table's program and args, whatever their shape.
func (e *Entry) launchWords(table *document.Value) []string {
	return slices.Concat(allTexts(table.Get(e.program)), allTexts(table.Get("args")))
}

func allTexts(v *document.Value) []string {
	words := []string{v.Text()}
	for _, child := range v.Children() {
		words = append(words, allTexts(child)...)
	}
	return words
}

func (e *Entry) readLine(f *File, command *document.Value) {
	words, ok := cmdline.Split(command.Text())
	if !ok {
		e.Command, e.Fixed = []string{command.Text()}, f.at(command, "command has a quote that is not closed")
		return
	}
	e.Command = words
	if len(words) > 0 && words[0] != command.Text() {
		e.Spelling.Line, e.Spelling.Literal = command.Text(), f.doc.Literal(command)
	}
}

// timeout reads a number of units. It is zero if there is none.
func timeout(v *document.Value, unit time.Duration) time.Duration {
	const longest = 1e8 // keeps the product from overflowing
	if n, err := strconv.ParseFloat(strings.ReplaceAll(v.Text(), "_", ""), 64); err == nil && n > 0 {
		return time.Duration(min(n, longest) * float64(unit))
	}
	return 0
}

func texts(array *document.Value) []string {
	var items []string
	for _, item := range array.Children() {
		items = append(items, item.Text())
	}
	return items
}
