package guest

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// clock ends the sandbox at a deadline. The monotonic clock stands still while a laptop sleeps and the wall clock
// can be set back, so whichever gets there first counts.
type clock struct {
	deadlines chan time.Time
	expired   atomic.Bool
}

func newClock(remaining time.Duration) *clock {
	c := &clock{deadlines: make(chan time.Time, 1)}
	go c.watch(time.Now().Add(remaining))
	return c
}

func (c *clock) set(remaining time.Duration) { c.deadlines <- time.Now().Add(remaining) }

func (c *clock) watch(deadline time.Time) {
	for {
		left := min(time.Until(deadline), time.Until(deadline.Round(0)))
		if left <= 0 {
			break
		}
		select {
		case deadline = <-c.deadlines:
		case <-time.After(min(left, time.Second)):
		}
	}
	c.expired.Store(true)
	_ = syscall.Kill(-1, syscall.SIGKILL)
	time.Sleep(100 * time.Millisecond) // for the last report, if the bridge is listening
	os.Exit(124)
}
