//go:build !windows

package screen

import "os"

func obeysEscapes(*os.File) bool { return true }
