package sandbox

import (
	"io"
	"time"
)

// Process is a server that runs in a sandbox.
type Process struct {
	Stdin    io.WriteCloser
	Stdout   io.Reader
	Deadline time.Time // the first one; the sandbox ends then, whatever becomes of the bridge
	Control

	keeper *keeper  // nil on E2B
	copied []string // where the folders of --fs are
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
