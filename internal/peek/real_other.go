//go:build !windows

package peek

import "path/filepath"

// Real returns the path that an existing one leads to, with no link in it.
func Real(path string) (string, error) { return filepath.EvalSymlinks(path) }
