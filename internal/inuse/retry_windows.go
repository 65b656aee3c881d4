package inuse

import (
	"errors"
	"time"

	"golang.org/x/sys/windows"
)

// Retry repeats op while it fails because another process has the file open, as a listing does for a moment.
func Retry(op func() error) error {
	for wait := time.Millisecond; ; wait *= 2 {
		err := op()
		shared := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !shared || wait > time.Second {
			return err
		}
		time.Sleep(wait)
	}
}
