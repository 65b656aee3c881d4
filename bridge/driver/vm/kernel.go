//go:build linux && amd64

package vm

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// otherKernel says how to get a kernel that works, without root.
func otherKernel(dir state.Dir) string {
	return fmt.Sprintf("download a generic kernel's packages, unpack them into %[1]s (dpkg-deb -x), and run mcp-sandbox config set vm_kernel %[1]s/boot/vmlinuz-VERSION", kernelFolder(dir))
}

// kernelFolder is for a kernel of the user's own. No server can be given it.
func kernelFolder(dir state.Dir) string { return dir.Path("kernel") }

// kernel is a bzImage that can be read.
type kernel struct {
	path    string
	info    fs.FileInfo
	release string // as uname -r has it
	instead string // how to get another
}

// findKernel returns the kernel at the setting's path, or else the one that this machine runs.
func findKernel(dir state.Dir, setting string) (kernel, error) {
	if setting != "" {
		return openKernel(dir, setting)
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // which fails only for a bad address
	release := unix.ByteSliceToString(system.Release[:])
	upgraded, _ := filepath.Glob("/lib/modules/*/vmlinuz") // Arch removes the kernel that is running
	for _, path := range append([]string{"/boot/vmlinuz-" + release, "/lib/modules/" + release + "/vmlinuz", "/boot/vmlinuz", "/vmlinuz"}, upgraded...) {
		if _, err := os.Stat(path); err == nil {
			return openKernel(dir, path)
		}
	}
	return kernel{}, hint.With(fmt.Errorf("the vm backend has no kernel to boot, as it finds no /boot/vmlinuz-%s", release), "%s", otherKernel(dir))
}

func openKernel(dir state.Dir, path string) (k kernel, err error) {
	k.path, k.instead = peek.Resolved(path), otherKernel(dir)
	if k.info, err = os.Stat(k.path); err == nil {
		err = unix.Access(k.path, unix.R_OK)
	}
	folder := kernelFolder(dir)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return k, hint.With(fmt.Errorf("you may not read the kernel %s", k.path),
			"mkdir -p %[1]s, sudo install -m 644 %[2]s %[1]s/vmlinuz, and mcp-sandbox config set vm_kernel %[1]s/vmlinuz; or %[3]s", folder, k.path, k.instead)
	case err != nil:
		return k, k.unfit(fmt.Errorf("the vm backend's kernel: %w", err))
	}
	if k.release = releaseOf([]byte(peek.Head(k.path, 1<<17))); k.release == "" {
		return k, k.unfit(fmt.Errorf("%s is not a Linux kernel for amd64", k.path))
	}
	// Whoever writes the kernel or its modules has the secrets and the shares of every server that boots it.
	inside := func(folder string) bool { return strings.HasPrefix(k.path, peek.Resolved(folder)+"/") }
	if dir.Home != "" && inside(dir.Home) && !inside(folder) {
		return k, hint.With(fmt.Errorf("the kernel %s is in your home folder, where a server with a share could replace it", k.path),
			"move it and any modules that came with it to %s, and set vm_kernel again", folder)
	}
	return k, nil
}

func (k kernel) unfit(err error) error { return hint.With(err, "%s", k.instead) }

// Places in a bzImage, from the kernel's Documentation/arch/x86/boot.rst.
const (
	setupSectorsAt  = 0x1f1
	magicAt         = 0x202
	versionAt       = 0x20e
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
	headerEnd       = 0x250
	sector          = 512
)

func isBzImage(image []byte) bool {
	return len(image) >= headerEnd && bytes.HasPrefix(image[magicAt:], []byte("HdrS"))
}

// releaseOf returns the release that the start of a bzImage names, or "".
func releaseOf(image []byte) string {
	if !isBzImage(image) {
		return ""
	}
	at := sector + int(binary.LittleEndian.Uint16(image[versionAt:]))
	release, _, found := strings.Cut(string(image[min(at, len(image)):min(at+128, len(image))]), " ")
	if !found || strings.ContainsFunc(release, func(r rune) bool { return r < '!' || r > '~' || r == '/' }) || !filepath.IsLocal(release) {
		return ""
	}
	return release
}

// payloadOf returns the compressed kernel in a bzImage, or nil.
func payloadOf(image []byte) []byte {
	if !isBzImage(image) {
		return nil
	}
	start := (int(image[setupSectorsAt])+1)*sector + int(binary.LittleEndian.Uint32(image[payloadOffsetAt:]))
	end := start + int(binary.LittleEndian.Uint32(image[payloadLengthAt:]))
	if end > len(image) || end-start < 4 {
		return nil
	}
	if bytes.HasPrefix(image[start:end], []byte(gzipMagic)) {
		return image[start:end]
	}
	return image[start : end-4] // the size that gzip ends with is appended to the others
}

// unpack writes the kernel that is in a bzImage, and reports whether QEMU can boot the result. It spares an emulated
// processor that work.
func unpack(ctx context.Context, to *os.File, image []byte) bool {
	if decompress(ctx, to, payloadOf(image)) != nil {
		return false
	}
	program, err := elf.NewFile(to)
	return err == nil && slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool {
		if p.Type != elf.PT_NOTE {
			return false
		}
		notes, _ := io.ReadAll(p.Open())
		return bytes.Contains(notes, []byte("\x12\x00\x00\x00Xen\x00")) // the type and name of the one with the entry for PVH
	})
}
