//go:build !windows

package live

// retryIfShared runs op once: only Windows minds that another process has the file open.
func retryIfShared(op func() error) error { return op() }
