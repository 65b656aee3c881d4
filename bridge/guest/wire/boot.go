package wire

import "time"

// Boot is what a guest that a kernel has started must know. The guest says that it is up with an Answer, and gets this
// before yamux starts.
type Boot struct {
	Layout    Layout // its sources are below CachedFiles and LiveFiles
	Now       time.Time
	Memory    int64
	CPUs      float64 // 0 if the machine has no more than the server may use
	Processes int
}

// Where a virtual machine has the host's files, until its root is built. These are also the tags of its 9p devices.
// Both have the same files.
const (
	CachedFiles = "/cached" // read-only, and read once
	LiveFiles   = "/live"   // asked for anew at each use, so that the host's edits are seen
)

// What an initramfs holds.
const (
	InitPath   = "/init"    // the guest
	ModulesDir = "/modules" // the kernel's modules, to be loaded in the order of their names
)

// SocketsReachable is the guest's note on a kernel that cannot keep the server from the sockets in its shares.
const SocketsReachable = "a socket inside a shared folder can be connected to (this kernel's Landlock cannot stop it)"
