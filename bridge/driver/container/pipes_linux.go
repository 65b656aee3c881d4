package container

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
)

// onThisKernel tells this machine from a virtual one by the kernel's version, and by its memory, as both may run one distribution.
// No check depends on it: the guest compares boot ids.
func (e *Engine) onThisKernel() bool {
	var host unix.Utsname
	return unix.Uname(&host) == nil && unix.ByteSliceToString(host.Release[:]) == e.info.KernelVersion && hostMemory() == e.info.MemTotal
}

// hostMemory reads what an engine reads.
func hostMemory() int64 {
	var kib int64
	memory, _ := os.ReadFile("/proc/meminfo")
	_, _ = fmt.Sscanf(string(memory), "MemTotal: %d", &kib)
	return kib << 10
}

// openPipes returns nil unless the container will run on this very kernel, where a named pipe reaches into it.
// Without pipes, stdio goes through the guest and the engine, which about doubles the time of a call.
func (e *Engine) openPipes(spec local.Spec) *pipes {
	if !e.onThisKernel() || !e.hasPlainRuntime() {
		return nil
	}
	dir, err := driver.MakeScratch(e.machine.Dir, spec.ID)
	if err != nil {
		return nil
	}
	p := &pipes{dir: dir}
	in, out := filepath.Join(dir, "stdin"), filepath.Join(dir, "stdout")
	// The guest has no say over the user's files, so they are open to all, in a folder that is not.
	err = cmp.Or(unix.Mkfifo(in, 0o600), unix.Mkfifo(out, 0o600), os.Chmod(in, 0o666), os.Chmod(out, 0o666))
	open := func(path string, flag int) *os.File {
		f, openErr := os.OpenFile(path, flag|unix.O_NONBLOCK, 0)
		err = cmp.Or(err, openErr)
		return f
	}
	reader := open(in, os.O_RDONLY) // a pipe opens for writing only while it has one
	defer reader.Close()
	if p.stdin, p.stdout = open(in, os.O_WRONLY), open(out, os.O_RDONLY); err != nil {
		p.discard()
		return nil
	}
	return p
}
