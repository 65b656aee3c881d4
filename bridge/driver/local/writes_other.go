//go:build !unix

package local

import "os"

// userWrites goes by the read-only attribute, which is all that a share shows of Windows' rights.
func userWrites(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&0o200 != 0
}
