//go:build linux && amd64

package vm

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/driver/native"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

// Places in the jail. QEMU serves only what is below viewDir, and so not its own /proc.
const (
	viewDir       = "/sandbox/vm/view"
	kernelPath    = "/sandbox/vm/kernel"
	initramfsPath = "/sandbox/vm/initramfs"
)

// jailMounts returns what QEMU sees besides the system's files: what it boots, and the server's mounts below viewDir.
func jailMounts(server []wire.Mount, boots image, emulated bool) []wire.Mount {
	mounts := []wire.Mount{{Source: boots.kernel, Path: kernelPath, ReadOnly: true}, {Source: boots.initramfs, Path: initramfsPath, ReadOnly: true}}
	if !emulated {
		mounts = append(mounts, wire.Mount{Source: kvmDevice, Path: kvmDevice, ReadOnly: true, Device: true})
	}
	for _, m := range native.Layout(server).Mounts {
		if slices.Contains([]string{wire.GuestPath, wire.EmptyFile, wire.EmptyFolder}, m.Path) { // the jail's guest needs these too
			mounts = append(mounts, m)
		}
		m.Path = viewDir + m.Path
		mounts = append(mounts, m)
	}
	return mounts
}

// jailRules returns the server's rules on paths as QEMU's. They hold there whatever becomes of the machine's kernel.
func jailRules(server *wire.Process) wire.Process {
	inView := func(paths []string) (moved []string) {
		for _, path := range paths {
			moved = append(moved, viewDir+path)
		}
		return moved
	}
	qemu := wire.Process{Shares: slices.Clone(server.Shares)}
	for i := range qemu.Shares {
		qemu.Shares[i].Path = viewDir + qemu.Shares[i].Path
	}
	qemu.Beside = wire.Beside{Code: inView(server.Beside.Code), LogFolders: inView(server.Beside.LogFolders)}
	return qemu
}

// machineLayout returns the native backend's root, with each mount taken from what QEMU serves.
func machineLayout(spec local.Spec) wire.Layout {
	layout := native.Layout(spec.Mounts)
	layout.TmpSize = spec.TmpSize()
	layout.Mounts = slices.DeleteFunc(layout.Mounts, func(m wire.Mount) bool { return m.Path == wire.GuestPath }) // the initramfs has it
	for i, m := range layout.Mounts {
		inStore := strings.HasPrefix(m.Path+"/", wire.StoreDir+"/")
		switch {
		case m.Source == "":
		case m.ReadOnly && (inStore || !slices.Contains(spec.Mounts, m)): // these stay as they are, and are most of what is read
			layout.Mounts[i].Source = wire.CachedFiles + m.Path
		default:
			layout.Mounts[i].Source = wire.LiveFiles + m.Path
		}
	}
	return layout
}

// refuseSockets is for a share that would be there, and lead nowhere.
func refuseSockets(mounts []wire.Mount) error {
	for _, m := range mounts {
		if info, err := os.Stat(m.Source); err == nil && info.Mode()&os.ModeSocket != 0 {
			return hint.With(fmt.Errorf("%s is a socket, which cannot be shared with a virtual machine", m.Source), "run this server with --backend native or container")
		}
	}
	return nil
}
