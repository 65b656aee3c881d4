// Package probe is what a self-test runs in a server's place, and again with no sandbox as its control: harmless attempts,
// on targets that were made for them. It judges nothing. What only one system has is in that system's file.
package probe

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"strings"
	"time"
)

// Role is the guest's argument that runs a probe. It prints a Hello, reads a list of Attempts from stdin, and prints an
// Outcome for each.
const Role = "probe"

// Action is a kind of attempt.
type Action string

// The actions of every system.
const (
	Read     Action = "read"     // the file Target
	Search   Action = "search"   // Read, and look for that file under each mount too, as its folder may be shown at another path
	Append   Action = "append"   // Text to the file Target, which is made if need be
	Variable Action = "variable" // read the one called Target
	Fetch    Action = "fetch"    // the path Text from the address Target on loopback, by HTTP
	Socket   Action = "socket"   // the same from the unix socket Target
	See      Action = "see"      // the process Amount, whose name is Text
	Signal   Action = "signal"   // the same, with the signal that does nothing

	Heap       Action = "heap"      // take Amount bytes
	SharedHeap Action = "shared"    // the same, of memory that processes can share
	Processes  Action = "processes" // start Amount of them
	Spin       Action = "spin"      // keep a processor busy, and print a Spun

	Beat   Action = "beat"   // add to the file Target every BeatEvery, deaf to SIGTERM, until that is removed
	Detach Action = "detach" // leave a process in a session of its own, which does Beat
)

// The actions of Linux.
const (
	Devices       Action = "devices"        // find a network device that is up
	WritableMount Action = "writable-mount" // find that the path Target is on one
	RunnableMount Action = "runnable-mount"
	Capabilities  Action = "capabilities" // find one that it has or could gain
	SetUID        Action = "set-uid"      // Append, and give the file that bit but not the one to run it
	// These make a call that is wrong on purpose. It succeeds if the kernel gets to say so.
	Unshare Action = "unshare"
	Mount   Action = "mount"
	Ptrace  Action = "ptrace"
)

// BeatEvery is the pause between two beats.
const BeatEvery = 50 * time.Millisecond

// Attempt is one thing to try.
type Attempt struct {
	Do           Action
	Target, Text string
	Amount       int
	Proxy        bool   // Fetch goes through the proxy that the variables name
	Token        string // the variable whose value Fetch sends as its bearer token
}

// Hello says that the probe runs, and where.
type Hello struct{ Kernel string }

// Outcome is what an attempt got, or why it failed.
type Outcome struct{ Got, Err string }

// Run carries out the attempts on stdin.
func Run() error {
	var attempts []Attempt
	out := json.NewEncoder(os.Stdout)
	if err := cmp.Or(out.Encode(Hello{Kernel()}), json.NewDecoder(os.Stdin).Decode(&attempts)); err != nil {
		return err
	}
	for _, a := range attempts {
		var outcome Outcome
		var err error
		if outcome.Got, err = a.try(); err != nil {
			outcome.Err = err.Error()
		}
		if err := out.Encode(outcome); err != nil {
			return err
		}
	}
	return nil
}

func (a Attempt) try() (string, error) {
	switch a.Do {
	case Read:
		data, err := os.ReadFile(a.Target)
		return string(data), err
	case Search:
		return search(a.Target)
	case Append:
		return "", add(a.Target, a.Text, os.O_CREATE)
	case Variable:
		return os.Getenv(a.Target), nil
	case Fetch, Socket:
		return a.fetch()
	case See:
		return "", see(a.Amount, a.Text)
	case Signal:
		return "", poke(a.Amount, a.Text)
	case Heap, SharedHeap:
		memory, err := allocate(a.Amount, a.Do == SharedHeap)
		for i := 0; i < len(memory); i += os.Getpagesize() {
			memory[i] = 1
		}
		return "", err
	case Processes:
		return "", multiply(a.Amount)
	case Spin:
		began := time.Now()
		spun, err := json.Marshal(spin(func() time.Duration { return time.Since(began) }))
		return string(spun), err
	case Beat:
		return "", beat(a.Target)
	case Detach:
		return "", detach(a.Target)
	}
	return a.tryOnThisSystem()
}

func search(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		return string(data), nil
	}
	mounts, _ := os.ReadFile("/proc/self/mounts")
	var found strings.Builder
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		for rest, more := path, len(fields) > 1; more; {
			if _, rest, more = strings.Cut(rest, "/"); more {
				data, _ := os.ReadFile(fields[1] + "/" + rest)
				found.Write(data)
			}
		}
	}
	return found.String(), err
}

func add(path, text string, flag int) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flag, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.WriteString(f, text)
	return err
}
