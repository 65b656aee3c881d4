// Package wire is the protocol between the bridge and the guest: yamux streams on the guest's stdio.
//
// The bridge opens four streams, in this order: control, the server's stdio, the server's stderr, and one for each Rename.
// On control it sends one Spec and then Commands, and the guest sends Reports. The guest opens a stream for each Question, and the
// bridge one for each Order. Both ends are always of one build, so nothing here is versioned.
//
// It also holds what both ends do alike: joining a stream to a connection, and reading what the kernel lists.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// Arg is the first argument of the guest, which tells the CLI to act as one.
const Arg = "__guest"

// Spec tells the guest what to run.
type Spec struct {
	Process   Process
	Files     map[string][]byte // by name in RunDir
	CA        []byte
	Ports     Ports
	Remaining time.Duration

	// If the guest runs on the kernel with this boot id, each path must be the inode that the bridge checked.
	BootID          string
	Inodes, Devices map[string]uint64
	// Compare has the guest ask for Looks, if it runs on another kernel or finds another device.
	Compare bool
}

// Process is the server, and how it is confined.
type Process struct {
	Argv, Env []string
	Dir       string
	OpenDir   bool   // Dir is root's, and a copy that is thrown away
	Temp      string // TMPDIR, if it is fit to be that
	Beside    Beside
	User      *User    // nil keeps the guest's
	Writable  []string // folders and files, for Landlock
	Sockets   []string // host sockets that it may connect to
	Shares    []Share  // parents first; if there are any, the guest checks the server's calls against their rules
	Watch     Watch
	Data      uint64 // RLIMIT_DATA, or 0
	Tasks     uint64 // RLIMIT_NPROC, or 0
}

// User is an identity inside the sandbox.
type User struct {
	UID, GID int
	Groups   []int
}

// Command changes a running sandbox.
type Command struct {
	Remaining time.Duration // a new deadline, if not 0
	Terminate bool
	// Settle, if not 0, comes back in a Report once the bridge has heard of all that the server has tried so far.
	Settle uint64
}

// Report is the guest's news. The first says whether the server started, those with a Refusal or a Settled follow, and the
// last says how it ended.
type Report struct {
	Error      string
	Unchecked  bool // the Error is that the server's calls cannot be checked here
	OtherInode bool // the Error is the path of a mount that is not what the bridge checked
	Compare    bool // this one comes before the first, and asks for Looks
	Refusal    *Refusal
	Settled    *Settled
	Unenforced []string
	Code       int
	Expired    bool
	Hit        Limit
}

// Settled answers a Command's Settle.
type Settled struct {
	Number uint64
	Hits   Hits
}

// Bounds on a message, by who sent it.
const (
	FromBridge = 16 << 20
	FromGuest  = 16 << 10
)

// Send writes one message.
func Send(w io.Writer, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// Receive reads one message of at most limit bytes, and nothing beyond it.
func Receive(r io.Reader, limit uint32, message any) error {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > limit {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}
