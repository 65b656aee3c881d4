//go:build !linux

package admit

// ownConnection cannot tell here, so the code goes to whoever brings it first.
func ownConnection(string, uint16) bool { return true }
