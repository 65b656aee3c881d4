//go:build linux && amd64

package vm

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"strconv"
	"strings"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

const qemuName = "qemu-system-x86_64"

// findQEMU looks only where the jail has programs.
func findQEMU() (string, error) {
	if path := systemProgram(qemuName); path != "" {
		return path, nil
	}
	return "", hint.With(errors.New("the vm backend needs QEMU, and there is no "+qemuName+" in /usr/bin or /usr/local/bin"),
		"install the package qemu-system-x86")
}

// hardware is one virtual machine.
type hardware struct {
	memory   int64
	cpus     int
	emulated bool
}

// hardwareFor leaves room for the kernel and the guest beside the server. An emulated machine has one processor, as
// more would slow its boot and each of its atomic instructions.
func hardwareFor(spec local.Spec, emulated bool) hardware {
	h := hardware{memory: spec.Memory + spec.Memory/32 + 192<<20, cpus: 1, emulated: emulated}
	if !emulated {
		h.cpus = min(int(math.Ceil(spec.CPUs)), runtime.NumCPU())
	}
	return h
}

// limitJail gives QEMU the machine's size, and room for its translated code and for the threads that serve files.
func (h hardware) limitJail(jail *local.Spec) {
	jail.Memory, jail.CPUs, jail.Processes = h.memory+1<<30, float64(h.cpus+1), h.cpus+128
}

// arguments name every device that the machine has.
func (h hardware) arguments() []string {
	processor := "-accel kvm -cpu host"
	if h.emulated {
		processor = "-accel tcg,tb-size=256 -cpu max,la57=off,erms=off,fsrm=off" // each of these is slow to emulate
	}
	files := func(tag, options string) string {
		return fmt.Sprintf("-fsdev local,id=%s,path=%s,security_model=none,multidevs=remap%s -device virtio-9p-device,fsdev=%[1]s,mount_tag=/%[1]s",
			tag[1:], viewDir, options)
	}
	return append(strings.Fields(strings.Join([]string{
		"-machine microvm,acpi=on,rtc=on,pic=off,pit=off -nodefaults -no-user-config -display none -nic none -no-reboot",
		"-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		processor, fmt.Sprintf("-smp %d -m %dM", h.cpus, h.memory>>20),
		"-rtc base=utc,clock=host -serial file:/dev/stderr",
		"-chardev stdio,id=bridge,signal=off -device virtio-serial-device,max_ports=2 -device virtserialport,chardev=bridge",
		files(wire.CachedFiles, ",readonly=on"), files(wire.LiveFiles, ""),
		"-kernel", kernelPath, "-initrd", initramfsPath,
	}, " ")), "-append", h.commandLine())
}

// commandLine is the kernel's. When the guest exits the kernel panics and reboots, on which QEMU exits.
func (h hardware) commandLine() string {
	line := "console=ttyS0 loglevel=1 reboot=t panic=-1 oops=panic lsm=landlock,yama cryptomgr.notests=1 pci=off"
	if h.emulated {
		// The kernel cannot time an emulated processor, which does not speculate either.
		line += fmt.Sprintf(" tsc_early_khz=%d tsc=reliable no_timer_check mitigations=off", counterKHz(cpuInfo()))
	}
	return fmt.Sprintf("%s GOMAXPROCS=2 -- %s %s", line, wire.Arg, guest.VM)
}

// counterKHz returns the rate of the host's time stamp counter, which an emulated machine reads too. Linux gives twice
// that as BogoMIPS, while its "cpu MHz" changes with the load. Without it, the kernel has to find out for itself.
func counterKHz(cpuinfo string) int {
	_, rest, _ := strings.Cut(cpuinfo, "\nbogomips")
	line, _, _ := strings.Cut(rest, "\n")
	bogoMIPS, _ := strconv.ParseFloat(strings.Trim(line, "\t :"), 64)
	return int(bogoMIPS * 500)
}
