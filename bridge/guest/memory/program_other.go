//go:build !linux

package memory

// unmapProgram is left to the system.
func unmapProgram() {}
