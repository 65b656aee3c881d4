package enforce

import (
	"slices"

	"mcp-sandbox/clients/document"
)

// This file has the items that the lists of Claude Code and VS Code have in common.

func byCommand(words ...string) *document.Value {
	return document.NewTable("", document.NewList("serverCommand", words...))
}

func byName(name string) *document.Value {
	return document.NewTable("", document.NewString("serverName", name))
}

func byURL(pattern string) *document.Value {
	return document.NewTable("", document.NewString("serverUrl", pattern))
}

func has(items []*document.Value, item *document.Value) bool {
	return slices.ContainsFunc(items, func(v *document.Value) bool { return document.Equal(v, item) })
}

func hasKind(items []*document.Value, key string) bool {
	return slices.ContainsFunc(items, func(v *document.Value) bool { return v.Get(key) != nil })
}

// admitsRemote takes any pattern for a match: ours match all, and the user's own decide as they did before.
func admitsRemote(items []*document.Value, s Server) bool {
	return hasKind(items, "serverUrl") || has(items, byName(s.Name))
}
