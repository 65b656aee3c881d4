package sandbox

import (
	"io"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/keeper"
	"mcp-sandbox/bridge/swap"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/wipe"
)

// plan is one sandbox, in the terms that all backends share.
type plan struct {
	argv    []string
	env     map[string]string
	path    []string // in front of the sandbox's own PATH
	dir     string
	tmp     string // TMPDIR, if it is not to be /tmp
	home    string // on the host; "" for one that is thrown away
	scratch string // a folder on the host that goes with the sandbox
	mounts  []wire.Mount
	files   map[string][]byte
	swap    *swap.Swap // nil unless secrets stay outside
	trust   []byte     // authorities beside the machine's, as PEM

	keeper  *keeper.Keeper                  // nil unless it runs the server
	adjust  func(*backend.Spec, *wire.Spec) // for an image that is itself the server
	release func()                          // lets its store be cleaned up

	rules  func() egress.Rules
	limits policy.Limits
	ttl    time.Duration
	stderr io.Writer
	event  func(string)
}

// discard removes what goes with the sandbox.
func (p *plan) discard() {
	if p.scratch != "" {
		wipe.Folder(p.scratch)
	}
}

// releaseAfter keeps the plan's store from being cleaned up until process, if there is one, has ended.
func (p *plan) releaseAfter(process *Process) {
	switch {
	case p.release == nil:
	case process == nil:
		p.release()
	default:
		go func() {
			process.Wait()
			p.release()
		}()
	}
}
