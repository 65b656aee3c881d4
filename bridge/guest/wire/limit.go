package wire

import (
	"os"
	"strconv"
	"strings"
)

// Limit is a limit that a server ran into.
type Limit string

// The limits that end a server, or fail its call.
const (
	Memory    Limit = "memory"
	Processes Limit = "processes"
	Tmp       Limit = "tmp"
)

// Hits counts how often a sandbox has run into each limit. For Tmp it is 1 while /tmp is full.
type Hits map[Limit]int

// Since returns a limit that has been hit since the old count, or "".
func (h Hits) Since(old Hits) Limit {
	for _, limit := range []Limit{Memory, Processes, Tmp} {
		if h[limit] > old[limit] {
			return limit
		}
	}
	return ""
}

// Counters are the files in which a cgroup counts its hits. They stay open, as they are read at each answer of most servers.
type Counters []counter

type counter struct {
	file  *os.File
	key   string
	limit Limit
}

// OpenCounters opens those that a cgroup's folders have.
func OpenCounters(dirs ...string) (all Counters) {
	for _, dir := range dirs {
		for name, c := range map[string]counter{
			"memory.events":      {key: "oom_kill ", limit: Memory},
			"memory.oom_control": {key: "oom_kill ", limit: Memory},
			"pids.events":        {key: "max ", limit: Processes},
		} {
			var err error
			if c.file, err = os.Open(dir + "/" + name); err == nil {
				all = append(all, c)
			}
		}
	}
	return all
}

// Raise brings each count in hits up to the cgroup's. A cgroup that is gone leaves them as they are.
func (all Counters) Raise(hits Hits) {
	for _, c := range all {
		var text [512]byte
		size, _ := c.file.ReadAt(text[:], 0)
		for line := range strings.Lines(string(text[:size])) {
			if value, ok := strings.CutPrefix(strings.TrimSpace(line), c.key); ok {
				n, _ := strconv.Atoi(value)
				hits[c.limit] = max(hits[c.limit], n)
			}
		}
	}
}

// Close closes the files.
func (all Counters) Close() {
	for _, c := range all {
		_ = c.file.Close()
	}
}
