//go:build !unix

package bridge

import "os"

// hangUpProbe has no answer here, so a client's end is noticed at EOF or at the next write.
func hangUpProbe(*os.File) func() bool { return nil }
