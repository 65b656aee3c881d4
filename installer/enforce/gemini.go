package enforce

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
)

func gemini() method {
	return method{
		id: "gemini",
		user: &userList{
			files:  func(s clients.System) []string { return settingsFiles(s, "/.gemini/settings.json") },
			keys:   []string{"mcp", "allowed"},
			marker: document.NewString("", allowlist.Marker),
			item:   func(s Server, _ itemContext) *document.Value { return document.NewString("", geminiName(s)) },
			admits: geminiAdmits,
		},
		read: readGemini,
	}
}

func geminiName(s Server) string {
	if s.Name == "mcp.serverCommand" {
		return "mcp"
	}
	return s.Name
}

// geminiAdmits takes an empty list to allow all, as a session does.
func geminiAdmits(items []*document.Value, s Server) bool {
	return len(items) == 0 || has(items, document.NewString("", geminiName(s)))
}

func readGemini(j *job) view {
	v := view{
		stops: []string{"a server whose name is not on the list, also a project's, an extension's or a new remote one"},
		holes: []string{
			"any command under a name that is on the list, in your settings or a project's",
			"any server in a project whose own mcp.allowed shares no name with yours",
		},
	}
	folder := j.client.MachineFolder(j.System)
	for _, path := range []string{cmp.Or(j.System.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), filepath.Join(folder, "settings.json")), filepath.Join(folder, "system-defaults.json")} {
		// Lists are intersected, so ours could leave the administrator's empty, and with that open.
		if v.consult(j, path).Get(j.user.keys...) != nil {
			v.foreign = path
		}
	}
	list := func(project string, items []*document.Value) list {
		return list{project: project, open: len(items) == 0, admits: func(s Server) bool { return geminiAdmits(items, s) }}
	}
	for _, path := range j.listFiles() {
		user := v.consult(j, path).Get(j.user.keys...).Children()
		v.files, v.lists = append(v.files, path), append(v.lists, list("", user))
		for _, config := range j.Looked {
			_, root, _ := j.settings(config)
			own := root.Get(j.user.keys...)
			if own.Kind() != document.Array || len(user) == 0 || slices.Contains(j.user.files(j.System), config) {
				continue
			}
			shared := slices.DeleteFunc(slices.Clone(user), func(name *document.Value) bool {
				return !slices.ContainsFunc(own.Children(), func(other *document.Value) bool {
					return strings.EqualFold(strings.TrimSpace(name.Text()), strings.TrimSpace(other.Text()))
				})
			})
			// What a project's list leaves out was the project's choice, and is not ours to report.
			if project := filepath.Dir(filepath.Dir(config)); len(shared) == 0 {
				v.lists, v.holes = append(v.lists, list(project, nil)), append(v.holes, "any server in "+project+", which is such a project")
			}
		}
	}
	return v
}
