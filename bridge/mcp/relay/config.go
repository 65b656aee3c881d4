package relay

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"mcp-sandbox/internal/hint"
)

// Config connects a relay to its client and its sandboxes.
type Config struct {
	In  io.Reader
	Out io.Writer
	// Gone reports whether nobody reads Out any more. It must not block, and may be nil.
	Gone func() bool
	// Start starts a sandbox. It is not called again until the one before has ended.
	Start   func(context.Context) (Sandbox, error)
	Report  Reporter
	Monitor Monitor
	Pins    Pins
	Denials Denials
	Cache   Cache
	// Seen holds the latest answers, which may be out of date. They are given only while a start is Unavailable.
	Seen  Cache
	Asker Asker // may be nil
	// Record is told of each tool call once, when it ends. It must not block.
	Record func(Ended)
	// Fared is told why a server did not start or has crashed, and with nil that one answers. It must not block, and may be nil.
	Fared func(error)
	// Asleep puts the first sandbox off until a request comes that Cache cannot answer.
	Asleep bool
}

// Sandbox is a running server. Read and Write are its stdout and stdin, and Close closes stdin.
type Sandbox interface {
	io.ReadWriteCloser
	Limits() Limits
	// Review comes before each request is delivered, with true, and once none is open any more, with false. Stopped may
	// then have news.
	Review(working bool)
	// Stopped returns a Stop once the user has asked for the sandbox to end. It must be cheap.
	Stopped() error
	Terminate()
	Kill()
	// Wait returns when the sandbox is gone. What the server wrote can still be read.
	Wait() Exit
}

// Limits are a sandbox's times. The deadline may move.
type Limits struct {
	Deadline               time.Time
	TTL, Idle, CallTimeout time.Duration
	Lengthen               string // how the user can get more than TTL, or why not; a model reads it
	Outdated               error  // why it is to be replaced as soon as no request is open
}

// Exit says how a sandbox ended.
type Exit struct {
	Code    int
	Expired bool
	Cause   error    // if more is known than the code
	Stderr  []string // the server's last lines
	Hint    string   // the next step, unless Cause has one. A model may read it.
}

// Err says why the server ended, with what it said last, which is usually the real cause.
func (e Exit) Err() error {
	err := e.Cause
	if err == nil {
		err = fmt.Errorf("the server exited with code %d", e.Code)
	}
	if hint.Of(err) == "" {
		err = hint.Harmless(err, "%s", e.Hint)
	}
	if len(e.Stderr) == 0 {
		return err
	}
	return fmt.Errorf("%w; its last output:\n  %s", err, strings.Join(e.Stderr, "\n  "))
}

// Stop marks an error of Start or Stopped as the user's doing, which is not held against the server.
type Stop struct{ Err error }

func (s Stop) Error() string { return s.Err.Error() }
func (s Stop) Unwrap() error { return s.Err }

// Unavailable marks an error of Start, or the Cause of an Exit, as the absence of what runs the sandboxes. That is not
// held against the server, and the next request tries again.
type Unavailable struct {
	Err  error
	Back func(context.Context) bool // reports whether a start is worth trying
}

func (u Unavailable) Error() string { return u.Err.Error() }
func (u Unavailable) Unwrap() error { return u.Err }

// Reporter is told what happens beside the messages. Its methods must not wait for the client.
type Reporter interface {
	Event(text string)
	// Stray takes a line of the server's output that is not a message.
	Stray(line []byte)
	// Received and Sent see each line from and to the client.
	Received(line []byte)
	Sent(line []byte)
}

const (
	// tick is how often the clocks are read. Timers would not do: they stand still while a laptop sleeps.
	tick = 200 * time.Millisecond

	// maxOpen bounds the unanswered requests in each direction, and maxBacklog the bytes that wait in a queue.
	maxOpen    = 4096
	maxBacklog = 1 << 20

	// holdLimit is how long a request waits for a replacement, and replayLimit how long that may take to answer.
	holdLimit   = 30 * time.Second
	replayLimit = time.Minute
	// recoverLimit is how long a server has to show life after a call has timed out.
	recoverLimit = 5 * time.Second
	// spoiledGrace is how long a call waits after a line that only resembles its answer.
	spoiledGrace = 2 * time.Second

	// A server has exitGrace to exit once its stdin is closed, or bootGrace if it may still be starting up, and
	// termGrace after SIGTERM. Some clients follow their own SIGTERM with SIGKILL after one second.
	exitGrace = 2 * time.Second
	bootGrace = 10 * time.Second
	termGrace = 500 * time.Millisecond
	// cleanupLimit is how long a relay that must exit waits for a sandbox's removal.
	cleanupLimit = 10 * time.Second

	// linger is how long a relay that cannot go on waits for a request, to answer it with the cause.
	linger = 3 * time.Second

	// backEvery is how often a first start that was Unavailable asks whether it can go ahead.
	backEvery = 2 * time.Second

	firstBackoff, longestBackoff = time.Second, 30 * time.Second
)
