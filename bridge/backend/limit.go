package backend

import "strings"

// Gap is a way in which a policy's limits do not hold in a sandbox.
type Gap string

// The gaps. They are stored under these names.
const (
	MemoryGap  Gap = "memory" // only RLIMIT_DATA is set
	SwapGap    Gap = "swap"
	ProcessGap Gap = "processes"
	CPUGap     Gap = "cpu"
)

var gapWords = map[Gap]string{
	MemoryGap:  "the memory limit holds per process, and only for its heap: shared memory is not limited, so a server can take any amount",
	SwapGap:    "the memory limit does not count swap",
	ProcessGap: "the process limit does not hold",
	CPUGap:     "the CPU limit does not hold",
}

// Because returns the note with which a driver reports the gap.
func (g Gap) Because(why string) string { return gapWords[g] + " (" + why + ")" }

const beforeFix = "; to mend it: "

// WithFix adds to a note what the user can do about it, if there is anything.
func WithFix(note, fix string) string {
	if fix == "" {
		return note
	}
	return note + beforeFix + fix
}

// CutFix undoes WithFix.
func CutFix(note string) (rest, fix string) {
	rest, fix, _ = strings.Cut(note, beforeFix)
	return rest, fix
}

// What gives an ordinary user cgroups, on a system with systemd.
const (
	DelegateFix = `restart the machine after you run: sudo mkdir -p /etc/systemd/system/user@.service.d && ` +
		`printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee /etc/systemd/system/user@.service.d/mcp-sandbox.conf`
	Version2Fix = "start the kernel with systemd.unified_cgroup_hierarchy=1"
)

// GapIn returns the gap that a driver's note reports, if it reports one.
func GapIn(note string) (Gap, bool) {
	for gap, words := range gapWords {
		if strings.HasPrefix(note, words) {
			return gap, true
		}
	}
	return "", false
}
