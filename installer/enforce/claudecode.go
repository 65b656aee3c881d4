package enforce

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

const (
	claudeKey    = "allowedMcpServers"
	claudeDropIn = "managed-settings.d"
)

func claudeCode() method {
	user := &userList{
		files: claudeSettings, keys: []string{claudeKey}, strict: true,
		marker: byCommand(allowlist.Marker), anyRemote: byURL("*"), item: claudeItem, admits: claudeAdmits,
	}
	return method{
		id:   "claude-code",
		user: user,
		machine: &machineFile{
			name: filepath.Join(claudeDropIn, "mcp-sandbox.json"), key: claudeKey, content: claudeManaged, admits: user.listed,
			gain: "keep projects from adding to the list",
		},
		read: readClaudeCode,
	}
}

func claudeSettings(s clients.System) (paths []string) {
	for _, config := range settingsFiles(s, "/.claude.json") {
		dir := filepath.Dir(config)
		if dir == s.Home {
			dir = filepath.Join(dir, ".claude")
		}
		paths = append(paths, filepath.Join(dir, "settings.json"))
	}
	return paths
}

var claudeVariable = lazy.Regexp(`\$\{(\w+)(:-[^}]*)?\}`)

// filled returns the server with the variables that the settings' env gives its command. Claude Code fills in those of its
// own environment in an entry and in a rule alike, but these only in the entry.
func filled(s Server, settings ...*document.Value) Server {
	s.Command = slices.Clone(s.Command)
	for i, word := range s.Command {
		s.Command[i] = claudeVariable().ReplaceAllStringFunc(word, func(whole string) string {
			for _, root := range slices.Backward(settings) {
				if value := root.Get("env", claudeVariable().FindStringSubmatch(whole)[1]); value != nil {
					return value.Text()
				}
			}
			return whole
		})
	}
	return s
}

func claudeItem(s Server, in itemContext) *document.Value {
	if s.remote() {
		return nil
	}
	return byCommand(filled(s, in.settings).Command...)
}

func claudeAdmits(items []*document.Value, s Server) bool {
	switch {
	case s.remote():
		return admitsRemote(items, s)
	case hasKind(items, "serverCommand"):
		return has(items, byCommand(s.Command...))
	}
	return has(items, byName(s.Name))
}

// claudeManaged returns settings under which only their own list counts.
func claudeManaged(j *job, _ []byte, on bool) ([]byte, error) {
	if !on {
		return nil, nil
	}
	type rule struct {
		Command []string `json:"serverCommand,omitempty"`
		URL     string   `json:"serverUrl,omitempty"`
	}
	var settings []*document.Value
	for _, l := range j.record.Clients[j.id].Lists {
		if l.Narrowed {
			return nil, errors.New("it would set aside the list that you have in " + l.Path)
		}
		_, root, _ := j.settings(l.Path)
		settings = append(settings, root)
	}
	rules, now := []rule{{Command: []string{allowlist.Marker}}, {URL: "*"}}, j.read(j)
	for _, s := range j.wanted(now.starts) {
		if s.hasSecret() || !slices.Equal(filled(s, settings...).Command, s.Command) {
			return nil, hint.With(errors.New("every user could read what may be a secret in the args of "+s.Name), "move that to the entry's env")
		}
		if !s.remote() && !slices.ContainsFunc(rules, func(r rule) bool { return slices.Equal(r.Command, s.Command) }) {
			rules = append(rules, rule{Command: s.Command})
		}
	}
	var out bytes.Buffer
	out.WriteString("{\n  \"allowManagedMcpServersOnly\": true,\n  \"" + claudeKey + "\": [")
	for i, r := range rules {
		line, err := json.Marshal(r)
		if err != nil {
			return nil, err
		}
		out.WriteString(strings.Repeat(",", min(i, 1)) + "\n    " + string(line))
	}
	out.WriteString("\n  ]\n}\n")
	return out.Bytes(), nil
}

func readClaudeCode(j *job) view {
	v := view{holes: []string{anyEnv}}
	folder := j.client.MachineFolder(j.System)
	dropIns, _ := filepath.Glob(filepath.Join(folder, claudeDropIn, "*.json"))
	var managed []*document.Value
	for _, path := range append([]string{filepath.Join(folder, "managed-settings.json")}, dropIns...) {
		root := v.consult(j, path)
		if only := root.Get("allowManagedMcpServersOnly"); only != nil {
			v.administered = only.Text() == "true"
		}
		if root.Get(claudeKey) != nil {
			managed, v.files = append(managed, root), append(v.files, path)
		}
		if (root.Get(claudeKey) != nil || root.Get("allowManagedMcpServersOnly").Text() == "true") && !allowlist.Kept(root.Get(claudeKey)) {
			v.foreign = path
		}
	}
	// The lists of all settings add up, unless the managed ones say that only theirs count.
	list := func(project string, others ...*document.Value) list {
		counted := managed
		if !v.administered {
			counted = slices.Concat(managed, others)
		}
		l := list{project: project, open: !v.administered}
		var items []*document.Value
		for _, root := range counted {
			l.open, items = l.open && root.Get(claudeKey) == nil, append(items, root.Get(claudeKey).Children()...)
		}
		l.admits = func(s Server) bool { return claudeAdmits(items, filled(s, others...)) }
		return l
	}
	for _, path := range j.listFiles() {
		user := v.consult(j, path)
		if v.lists = append(v.lists, list("", user)); !v.administered {
			v.files = append(v.files, path)
		}
		for _, config := range j.Looked {
			if project := filepath.Dir(config); filepath.Base(config) == ".mcp.json" && project != j.System.Home {
				_, shared, _ := j.settings(filepath.Join(project, ".claude", "settings.json"))
				_, local, _ := j.settings(filepath.Join(project, ".claude", "settings.local.json"))
				v.lists = append(v.lists, list(project, user, shared, local))
			}
		}
	}
	if len(v.lists) == 0 {
		v.lists = append(v.lists, list(""))
	}
	v.stops = []string{"a local server whose command is not on the list, also a project's or a plugin's"}
	if !v.administered {
		v.holes = append(v.holes, "a server that a project's .claude/settings.json adds to the list",
			"any server, while another value in your settings.json is one that Claude Code rejects")
	}
	return v
}
