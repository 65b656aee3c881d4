//go:build !linux

package probe

import (
	"errors"
	"runtime"
)

func (Attempt) tryOnThisSystem() (string, error) { return "", errors.New("it needs Linux") }

// multiply starts threads, which count as processes do.
func multiply(count int) error {
	started := make(chan struct{})
	for range count {
		go func() {
			runtime.LockOSThread()
			started <- struct{}{}
			select {}
		}()
		<-started
	}
	return nil
}
