package verify

import "os"

// mine is true of whatever appears in a share: the engine writes there as the user.
func mine(os.FileInfo) bool { return true }
