// Package allowlist tells a client's allow-list that `enforce` keeps from one that a person wrote. The first follows each
// rewrite, so it is no reason to leave an entry as it is.
package allowlist

import (
	"slices"

	"mcp-sandbox/clients/document"
)

// Marker is the name or command of a server that does not exist. Each list that is kept allows it, and so is never empty.
const Marker = "enforced-by-mcp-sandbox"

// IsMarker reports whether an item of a list allows Marker.
func IsMarker(item *document.Value) bool {
	return slices.Contains([]string{item.Key, item.Text(), item.Get("serverName").Text(), item.Get("serverCommand", "0").Text()}, Marker)
}

// Kept reports whether `enforce` keeps the list.
func Kept(list *document.Value) bool { return slices.ContainsFunc(list.Children(), IsMarker) }

// Foreign returns the list, or nil if `enforce` keeps it.
func Foreign(list *document.Value) *document.Value {
	if Kept(list) {
		return nil
	}
	return list
}
