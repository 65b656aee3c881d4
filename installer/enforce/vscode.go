package enforce

import (
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/clients/allowlist"
	"mcp-sandbox/clients/document"
)

// All in this file is from VS Code's source, and was never tried on it.

func vscode() method {
	return method{
		id: "vscode",
		user: &userList{
			files: vscodeSettings, keys: []string{"chat.mcp.allowedServers"},
			marker: byName(allowlist.Marker), anyRemote: byURL("*://*/*"), item: vscodeItem, admits: vscodeAdmits,
		},
		read: readVSCode,
	}
}

// vscodeSettings leaves out profiles and remote hosts: the setting is one for the whole application.
func vscodeSettings(s clients.System) []string {
	return slices.DeleteFunc(settingsFiles(s, "/User/settings.json"), func(path string) bool { return strings.Contains(path, ".vscode-server") })
}

// unlistable reports whether a command cannot be a rule: VS Code compares it after filling in its variables, and may sync the
// settings to an account.
func unlistable(s Server) bool {
	return s.hasSecret() || slices.ContainsFunc(s.Command, func(word string) bool { return strings.Contains(word, "${") })
}

// vscodeItem lists all by name if one must be, since newer versions pass over names in a list that has a command.
func vscodeItem(s Server, in itemContext) *document.Value {
	switch {
	case s.remote(), in.narrowed && (unlistable(s) || vscodeAdmits(in.theirs, s)):
		return nil
	case !in.narrowed && slices.ContainsFunc(in.all, unlistable):
		return byName(s.Name)
	}
	return byCommand(s.Command...)
}

func vscodeAdmits(items []*document.Value, s Server) bool {
	if s.remote() {
		return admitsRemote(items, s)
	}
	return has(items, byCommand(s.Command...)) || has(items, byName(s.Name))
}

func readVSCode(j *job) view {
	v := view{
		untried: true,
		notes:   []string{"with Settings Sync, put chat.mcp.allowedServers in settingsSync.ignoredSettings, or it may stop your other machines' servers"},
		stops:   []string{"a local server that is not on the list, also a project's, a plugin's or an extension's"},
		holes:   []string{anyEnv, "any server, in a version that lacks chat.mcp.allowedServers or under a policy that sets it"},
	}
	names := false
	for _, path := range j.listFiles() {
		own := v.consult(j, path).Get(j.user.keys...)
		admits := func(s Server) bool { return vscodeAdmits(own.Children(), s) }
		v.files, v.lists = append(v.files, path), append(v.lists, list{open: own.Kind() != document.Array, admits: admits})
		names = names || hasKind(slices.DeleteFunc(slices.Clone(own.Children()), allowlist.IsMarker), "serverName")
	}
	if names {
		v.holes = append(v.holes, "any command under a name that is on the list, which has names while a command has a variable or a secret")
	}
	return v
}
