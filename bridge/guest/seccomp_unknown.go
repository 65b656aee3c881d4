//go:build linux && !amd64 && !arm64

package guest

const auditArch = 0

func modeArguments() map[uint32]uint32 { return nil }
