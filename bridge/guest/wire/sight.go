package wire

import "time"

// Look asks the guest what it finds at some paths, before the server runs. The answer is a Sight for each. One with no
// paths has no answer, and lets the start go on.
type Look struct{ Paths []string }

// Sight is what the server would find at a path. A link at its end is not followed.
type Sight struct {
	Found             bool
	Device            uint64
	Owner             int
	Modified, Changed time.Time
	Shared            bool // its file system is of a kind that brings a host's files into a virtual machine
	ReadOnly          bool // its mount or its file system is
	Closed            bool // its owner and mode keep the server from writing
	Dead              bool // it is a socket or a pipe that leads to nobody
}
