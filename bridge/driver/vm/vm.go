// Package vm gives each sandbox a kernel of its own, in a QEMU microvm that has no network device. QEMU is itself the
// server of a native sandbox, its jail, which has the server's files under the server's rules and no others. So whoever
// takes over the kernel, or QEMU too, has no more of this machine than the server had.
//
// kernel.go and modules.go find what to boot, image.go makes it bootable, view.go lays out the files on both sides,
// qemu.go has QEMU's arguments, kvm.go chooses between KVM and emulation, start.go starts a sandbox, and sandbox.go is one
// machine.
package vm

import (
	"context"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/native"
	"mcp-sandbox/bridge/machine"
)

type vmDriver struct {
	machine *machine.Machine
	jails   driver.Driver
}

// New returns the driver.
func New(m *machine.Machine) driver.Driver { return vmDriver{m, native.New(m)} }

// Kill ends the jail, and QEMU with it.
func (d vmDriver) Kill(ctx context.Context, h driver.Handle) error { return d.jails.Kill(ctx, h) }

// Sweep has nothing to do: what a jail leaves is swept with the native backend's sandboxes.
func (vmDriver) Sweep(context.Context, func(id string) bool) error { return nil }
