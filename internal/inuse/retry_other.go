//go:build !windows

package inuse

// Retry runs op once: only Windows minds that another process has the file open.
func Retry(op func() error) error { return op() }
