//go:build linux

package rig

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// QEMU is the program that the vm backend runs.
const QEMU = "qemu-system-x86_64"

// VMKernel leads to Debian's kernel, in its package as .ci/setup has unpacked it, unless another is asked for.
var VMKernel = cmp.Or(os.Getenv("MCP_SANDBOX_TEST_KERNEL"), "/var/tmp/mcp-sandbox-test/vm/vmlinuz")

// onlyVM reports whether the tests of each backend and tier are to run on vm in their place. They take too long there
// to do so unasked.
func onlyVM() bool { return Tier(os.Getenv(tierVar)) == Emulated }

func (h *Home) useVM() {
	h.t.Helper()
	h.needUserNamespaces()
	Need(h.t, QEMU)
	if _, err := os.Stat(VMKernel); err != nil {
		Missing(h.t, "Debian's kernel at "+VMKernel)
	}
	h.MustRun("config", "set", "vm_kernel", VMKernel)
	h.MustRun("config", "set", "vm_emulate", "true")
}

// Machines returns the home's QEMU processes. The host sees nothing of what runs in one.
func (h *Home) Machines() []Process {
	return slices.DeleteFunc(h.Processes(), func(p Process) bool { return filepath.Base(p.Args[0]) != QEMU })
}
