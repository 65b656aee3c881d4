package bridge

import (
	"os"
	"sync"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// deniedTools follows the tools that a policy's file denies, whether or not a sandbox runs.
type deniedTools struct {
	dir  state.Dir
	name string

	mu    sync.Mutex
	seen  os.FileInfo
	tools []string
}

// current costs one system call unless the file has changed. While that is missing or broken, what was denied stays so.
func (d *deniedTools) current() []string {
	if d.name == "" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now, err := os.Stat(policy.Path(d.dir, d.name))
	if err != nil || peek.Unchanged(d.seen, now) {
		return d.tools
	}
	if p, err := policy.Load(d.dir, d.name); err == nil {
		d.seen, d.tools = now, p.DeniedTools
	}
	return d.tools
}
