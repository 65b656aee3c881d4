package installer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer/configfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// Selection narrows a command. The zero value selects everything.
type Selection struct {
	Client string   // a client's id
	Config string   // one file
	Names  []string // names of entries, or of their policies
	// Only narrows it further. It is asked under the lock, for callers that chose from an earlier scan.
	Only func(*Server) bool
}

// RowKey tells an entry, as a scan saw it, from others of its name in its file.
func RowKey(project, entryFingerprint string) string {
	return fingerprint([]string{project, entryFingerprint})
}

// Row narrows sel to the entry with that RowKey and one of sel's names, for a caller in another process. An empty
// key changes nothing.
func (sel Selection) Row(key string) Selection {
	if key == "" {
		return sel
	}
	sel.Only = func(s *Server) bool {
		// A name would also select a copy of the entry, through the policy that they share.
		named := len(sel.Names) == 0 || slices.Contains(sel.Names, s.Name)
		return named && RowKey(s.Project, s.Fingerprint) == key
	}
	return sel
}

func (sel Selection) has(s *Server) bool {
	if sel.Only != nil && !sel.Only(s) {
		return false
	}
	return len(sel.Names) == 0 || slices.Contains(sel.Names, s.Name) || s.Policy != "" && slices.Contains(sel.Names, s.Policy)
}

// check refuses a name that selects nothing, before anything is changed.
func (sel Selection) check(report *Report) error {
	for _, name := range sel.Names {
		one := Selection{Names: []string{name}}
		if slices.ContainsFunc(report.servers(), one.has) {
			continue
		}
		problems := []string{fmt.Sprintf("no server is called %q", name)}
		for _, f := range report.Files {
			if f.Error != "" {
				problems = append(problems, f.Error)
			}
		}
		return hint.With(errors.New(strings.Join(problems, "; ")), "mcp-sandbox scan lists the names")
	}
	return nil
}

// Fix is the next step for something that needs attention.
type Fix struct {
	Does    string `json:"-"` // what the command does, to stand before it
	Command string `json:"fix"`
}

// Recheck is the Fix for a file of that client, or of none, which the user must correct first.
func Recheck(client string) Fix {
	const does = "Correct it, then check"
	if client == "" {
		return Fix{does, "mcp-sandbox doctor"}
	}
	return Fix{does, "mcp-sandbox scan --client " + client}
}

// Sandboxes is what a Fix does that plain sandbox-all would do too.
const Sandboxes = "Sandbox it"

// Fix returns the next step for one of the report's flagged entries.
func (r *Report) Fix(s *Server) Fix {
	does, command := Sandboxes, "sandbox-all"
	switch {
	case s.orphan && s.Fixable:
		does = "Remove it"
	case s.wrapper != nil:
		does, command = "Take it out, to sandbox it anew", "undo"
	case s.Fixable && (s.unfit != nil || s.prefix != nil && loaderVariable(s.entry) != ""), s.Status == Suspect && s.entry.Fixed == "" && !s.Fixable:
		return Recheck(s.file.Client.ID)
	case s.tracked:
		does, command = "Sandbox it for the whole team", "sandbox-all --portable"
	case !s.Fixable:
		does, command = "To accept the risk", "exempt"
	case s.entry.Plugin != nil && !s.entry.Follows() && configfile.Tracked(s.file.Path):
		does, command = "Sandbox it in its tracked file", "sandbox-all --tracked"
	}
	return Fix{does, "mcp-sandbox " + command + " " + r.selectOnly(s)}
}

// selectOnly returns the fewest arguments that select s, and no other entry.
func (r *Report) selectOnly(s *Server) string {
	byName := Selection{Names: []string{s.Name}}
	namesakes := slices.DeleteFunc(r.servers(), func(other *Server) bool { return other == s || !byName.has(other) })
	client, name := "--client "+s.file.Client.ID+" ", shellName(s.Name)
	config := client + "--config " + plain.Word(s.file.Path) + " "
	only := "--only " + RowKey(s.Project, s.Fingerprint)
	switch {
	case plain.Line(s.file.Path) != s.file.Path, Typed(s.Name) == "": // it cannot be typed
		return client + only
	case slices.ContainsFunc(namesakes, func(other *Server) bool { return other.file == s.file }):
		return config + only + " " + name
	case s.file.Scope == clients.Project, // a search from another folder may not find it
		slices.ContainsFunc(namesakes, func(other *Server) bool { return other.file.Client.ID == s.file.Client.ID }):
		return config + name
	case len(namesakes) > 0:
		return client + name
	}
	return name
}

func (sc *scanner) find(sel Selection) (clients.Found, error) {
	system := sc.system
	system.Configs, system.ProjectOf = sc.record.configs(), sc.record.projects()
	client, err := clients.ByID(sel.Client) // nil if none is named
	switch {
	case sel.Client != "" && err != nil:
		return clients.Found{}, err
	case sel.Config != "":
		return clients.Open(system, sel.Config, client)
	case client != nil:
		return clients.Find(system, []*clients.Client{client}), nil
	}
	return clients.Find(system, clients.All()), nil
}

// Typed returns an entry's name as the last argument of a command, with a space before it, or "" if it cannot be typed.
func Typed(name string) string {
	if plain.Line(name) != name {
		return ""
	}
	return " " + shellName(name)
}

// shellName returns an entry's name as it must be typed.
func shellName(name string) string {
	if strings.HasPrefix(name, "-") {
		return "-- " + plain.Word(name)
	}
	return plain.Word(name)
}
