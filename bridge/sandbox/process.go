package sandbox

import (
	"io"
	"slices"
	"time"

	"mcp-sandbox/bridge/sandbox/keeper"
)

// Process is a server that runs in a sandbox.
type Process struct {
	Stdin    io.WriteCloser
	Stdout   io.Reader
	Deadline time.Time // the first one; the sandbox ends then, whatever becomes of the bridge
	Control

	keeper *keeper.Keeper // nil on E2B
	copied []string       // where the folders of --fs are
}

// Control acts on a running sandbox, on this machine or in the cloud.
type Control interface {
	// SetDeadline moves the deadline, and returns it. It is before t if the sandbox cannot last that long.
	SetDeadline(t time.Time) (time.Time, error)
	// Terminate sends the server SIGTERM.
	Terminate()
	// Kill ends the sandbox, without waiting for it.
	Kill()
	// Wait returns once the sandbox has ended and is removed. Stdout may still hold the last of the output.
	Wait() Exit
}

// Exit is how a sandbox ended.
type Exit struct {
	Code    int // the server's, or 128 plus its signal
	Expired bool
	Cause   error // a limit that it ran into, or the loss of the sandbox
}

const killedCode = 128 + 9

// Revoked says why the sandbox must end now, if its policy has lost files that it can see. It costs one system call.
func (p *Process) Revoked() error {
	if p.keeper == nil {
		return nil
	}
	return p.keeper.Revoked()
}

// Outdated says why the sandbox should be replaced in a quiet moment, as of the last call of Revoked.
func (p *Process) Outdated() error {
	if p.keeper == nil {
		return nil
	}
	return p.keeper.Outdated()
}

// SigningIn reports whether a page has been opened whose callback has yet to come.
func (p *Process) SigningIn() bool { return p.keeper != nil && p.keeper.SigningIn() }

// Explain says what the sandbox refused that may have made a request fail. See [keeper.Keeper.Explain].
func (p *Process) Explain(since time.Time, values []string, complaint string) string {
	if p.keeper == nil {
		return ""
	}
	return p.keeper.Explain(since, values, complaint)
}

// Refused names the latest of what the sandbox refused, or is "".
func (p *Process) Refused() string {
	if p.keeper == nil {
		return ""
	}
	return p.keeper.Refused()
}

// Roots decides what a server is told when it asks for its client's roots. See [keeper.Keeper.Roots].
func (p *Process) Roots(roots []string) (seen, others []string) {
	if p.keeper == nil {
		return make([]string, len(roots)), slices.Clone(p.copied) // the cloud has none of them
	}
	return p.keeper.Roots(roots, p.copied, inside)
}
