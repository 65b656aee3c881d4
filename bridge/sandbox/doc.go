// Package sandbox puts one launch together: it takes a run's flags to a policy, a prepared package and a backend,
// and hands back the running server's stdio. It knows nothing of MCP, and imports the packages beside it, other
// than bridge/live and the relay's.
package sandbox
