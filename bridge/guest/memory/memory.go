// Package memory lets a bridge or a guest, which mostly waits, give back what it needed only to start.
package memory

import (
	"runtime/debug"
	"sync"
	"time"
)

const (
	// after lets the work that follows a start be done first.
	after = time.Second
	// gcPercent has garbage collected at 1 MiB, and not at Go's 4.
	gcPercent = 25
)

var release = sync.OnceValue(func() *time.Timer {
	return time.AfterFunc(after, func() {
		debug.SetGCPercent(gcPercent)
		debug.FreeOSMemory()
		unmapProgram()
	})
})

// ReleaseSoon follows work that is not done again soon, and puts off any release that is pending. What the process still needs,
// it has to fetch back once, so this is not for each message.
func ReleaseSoon() { release().Reset(after) }
