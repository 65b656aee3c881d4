package bridge

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"mcp-sandbox/bridge/driver"
)

func TestHungEngineCostsItsFullWaitOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := false
		back := func(ctx context.Context) bool {
			if !up {
				<-ctx.Done()
			}
			return up
		}
		var h hungEngine
		expect := func(when string, fails bool, wait time.Duration) {
			began := time.Now()
			if err := h.still(t.Context()); (err != nil) != fails || time.Since(began) != wait {
				t.Errorf("%s: %v after %v", when, err, time.Since(began))
			}
		}
		h.note(&driver.DownError{Err: io.EOF, Back: back})
		expect("after an engine that was stopped, and may now be waking", false, 0)
		h.note(&driver.DownError{Err: context.DeadlineExceeded, Back: back})
		expect("while it hangs", true, hungPatience)
		up = true
		expect("once it answers", false, 0)
		up = false
		time.Sleep(hungFor)
		expect("a minute later", false, 0)
	})
}
