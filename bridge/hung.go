package bridge

import (
	"context"
	"errors"
	"time"

	"mcp-sandbox/bridge/driver"
)

const (
	// hungFor is how long an engine that has let a start wait in vain gets only hungPatience. After that it may be one that
	// is waking, and gets its full time again.
	hungFor      = time.Minute
	hungPatience = time.Second
)

// hungEngine spares the requests after a start that timed out the same wait.
type hungEngine struct {
	down  *driver.DownError
	since time.Time
}

// note takes the outcome of a start.
func (h *hungEngine) note(err error) {
	if h.down, _ = errors.AsType[*driver.DownError](err); !errors.Is(err, context.DeadlineExceeded) {
		h.down = nil
	}
	h.since = time.Now()
}

// still returns that start's error, unless another is worth trying.
func (h *hungEngine) still(ctx context.Context) error {
	if h.down == nil || time.Since(h.since) > hungFor {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hungPatience)
	defer cancel()
	if h.down.Back(ctx) {
		return nil
	}
	return h.down
}
