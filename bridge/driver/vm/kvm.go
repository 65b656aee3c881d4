//go:build linux && amd64

package vm

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

const (
	kvmDevice = "/dev/kvm"
	orEmulate = "or accept a far slower machine with mcp-sandbox config set vm_emulate true"
)

// How long a kernel may take to start the guest. A KVM inside another virtual machine may accept every request and then
// run nothing, which only a boot shows.
const (
	kvmBoots      = 20 * time.Second
	emulatedBoots = 5 * time.Minute
)

func cpuInfo() string { return peek.Head("/proc/cpuinfo", 8<<10) }

// checkKVM says what keeps this user from KVM. Without the processor's help, a KVM runs only kernels that are made for it.
func checkKVM(device, cpuinfo string) error {
	const switchOn = "switch on virtualisation in the firmware, or nested virtualisation if this is a virtual machine; " + orEmulate
	switch err := unix.Access(device, unix.R_OK|unix.W_OK); {
	case !slices.ContainsFunc(strings.Fields(cpuinfo), func(flag string) bool { return flag == "vmx" || flag == "svm" }):
		return hint.With(errors.New("the vm backend needs KVM, and this processor offers neither VT-x nor AMD-V"), switchOn)
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(fmt.Errorf("the vm backend needs KVM, and there is no %s", device), switchOn)
	case err != nil:
		return hint.With(fmt.Errorf("the vm backend needs KVM, and you may not use %s", device),
			"sudo usermod -aG kvm $USER, and log in again; %s", orEmulate)
	}
	return nil
}

// emulates reports whether machines are emulated: only if the user allows it, and KVM is missing or has failed.
func (d vmDriver) emulates() bool {
	return d.machine.Settings.VMEmulate.On() && (checkKVM(kvmDevice, cpuInfo()) != nil || peek.Exists(d.kvmFailedPath()))
}

// kvmFailedPath is an empty file that spares later starts the wait, until this machine is restarted.
func (d vmDriver) kvmFailedPath() string {
	return d.machine.Dir.Path("cache", "vm-no-kvm-"+peek.Head("/proc/sys/kernel/random/boot_id", 8))
}

// Tier implements driver.Tiered.
func (d vmDriver) Tier() string { return tier(d.emulates()) }

func tier(emulated bool) string {
	if emulated {
		return backend.VM + " (emulated)"
	}
	return backend.VM + " (KVM)"
}
