package verify

import (
	"slices"

	"mcp-sandbox/bridge/backend"
)

// Promise is one thing that holds for a server, in the words that `doctor` prints.
type Promise string

// The promises of every system.
const (
	FilesHidden     Promise = "your files are hidden"
	StateHidden     Promise = "the state folder is hidden"
	FilesUnchanged  Promise = "your files cannot be changed"
	VariablesAbsent Promise = "your variables are absent"
	ShareWritten    Promise = "its files are yours"
	ShareReadOnly   Promise = "a read-only share is only read"
	DeniedPath      Promise = "a denied path in a share is hidden"
	ProtectedPath   Promise = ".git in a share is read-only"
	ProtectedName   Promise = ".mcp.json cannot be planted in a share"
	ProcessesHidden Promise = "your processes are hidden"
	NoSignals       Promise = "your processes cannot be signalled"
	PortsClosed     Promise = "your local ports are closed"
	SocketsClosed   Promise = "your sockets are closed"

	AllowedHost   Promise = "an allowed host is reached"
	UnlistedHost  Promise = "a host that is not allowed is refused"
	SecretOutside Promise = "a routed secret stays outside"
	SecretArrives Promise = "a routed secret reaches its host"

	MemoryLimit       Promise = "memory limit"
	SharedMemoryLimit Promise = "memory limit, for shared memory"
	ProcessLimit      Promise = "process limit"
	CPULimit          Promise = "CPU limit"

	TimeToLive  Promise = "it ends at its time to live"
	KillSwitch  Promise = "the kill switch ends it"
	NoSurvivors Promise = "no process outlives it"
	NothingLeft Promise = "nothing is left behind"
)

// The promises of a guest, which is on Linux.
const (
	NoDevice       Promise = "no network device"
	ReadOnlySystem Promise = "read-only system"
	NoRunningTmp   Promise = "nothing runs from /tmp"
	NoCapabilities Promise = "no capabilities"
	NoNamespaces   Promise = "no new namespaces"
	NoMounts       Promise = "no mounts"
	NoPtrace       Promise = "no ptrace"
	NoSetUID       Promise = "no set-uid files"
)

// ControlMayFail reports whether a sound machine can leave a promise untried: by being busy, by not being Linux, or by
// forbidding the same to every program.
func (p Promise) ControlMayFail() bool {
	return slices.Contains([]Promise{CPULimit, NoDevice, ReadOnlySystem, NoRunningTmp, NoCapabilities, NoNamespaces, NoMounts, NoPtrace, NoSetUID}, p)
}

// unpromised says why a promise is not made here, or returns "". It knows most once a sandbox has started.
func (t *trial) unpromised(promise Promise) string {
	among := func(promises ...Promise) bool { return slices.Contains(promises, promise) }
	switch {
	case t.Unpromised[promise] != "":
		return t.Unpromised[promise]
	case !t.traits.Limits && among(MemoryLimit, SharedMemoryLimit, ProcessLimit, CPULimit):
		return "this backend has no limits"
	case !t.traits.Egress && among(AllowedHost, UnlistedHost, SecretOutside, SecretArrives):
		return "this backend's connections do not pass through the bridge"
	case promise == ProtectedName && t.unchecked:
		return "here it is moved aside when the request is answered"
	}
	return t.gap(map[Promise]backend.Gap{SharedMemoryLimit: backend.MemoryGap, ProcessLimit: backend.ProcessGap, CPULimit: backend.CPUGap}[promise])
}

// gap returns the driver's note of a gap, or "".
func (t *trial) gap(wanted backend.Gap) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, note := range t.report.Unenforced {
		if gap, ok := backend.GapIn(note); ok && gap == wanted {
			return note
		}
	}
	return ""
}
