// Package wine is a part of each test program that runs under Wine 8. That fails in an unusual way where Go removes a
// file, so Go is told to use its older method at once.
package wine

import _ "unsafe" // for go:linkname

//go:linkname useOlderRemoval internal/syscall/windows.TestDeleteatFallback
var useOlderRemoval bool

func init() { useOlderRemoval = true }
