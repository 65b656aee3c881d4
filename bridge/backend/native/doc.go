// Package native isolates a guest with Linux namespaces, on the host's own system files, read-only. It needs no
// engine and no privilege. It imports only bridge/backend, bridge/guest, bridge/widen, bridge/wire and internal packages.
package native

// Backend makes the native sandboxes of one state folder.
type Backend struct {
	Owner string // tells its cgroups from those of other state folders
}
