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
)

// otherKernel says how to get a kernel that works, without root.
const otherKernel = "download a generic kernel's packages, unpack them with dpkg-deb -x, and run mcp-sandbox config set vm_kernel FOLDER/boot/vmlinuz-VERSION"

// kernel is a bzImage that can be read.
type kernel struct {
	path    string
	info    fs.FileInfo
	release string // as uname -r has it
}

// findKernel returns the kernel at the setting's path, or else the one that this machine runs.
func findKernel(setting string) (kernel, error) {
	if setting != "" {
		return openKernel(setting)
	}
	var system unix.Utsname
	_ = unix.Uname(&system) // which fails only for a bad address
	release := unix.ByteSliceToString(system.Release[:])
	for _, path := range []string{"/boot/vmlinuz-" + release, "/lib/modules/" + release + "/vmlinuz", "/boot/vmlinuz", "/vmlinuz"} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return openKernel(path)
		}
	}
	return kernel{}, hint.With(fmt.Errorf("the vm backend has no kernel to boot, as there is no /boot/vmlinuz-%s", release), otherKernel)
}

func openKernel(path string) (k kernel, err error) {
	k.path = peek.Resolved(path)
	if k.info, err = os.Stat(k.path); err == nil {
		err = unix.Access(k.path, unix.R_OK)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return k, hint.With(fmt.Errorf("you may not read the kernel %s", k.path),
			"sudo install -m 644 %s ~/vmlinuz, and mcp-sandbox config set vm_kernel ~/vmlinuz; or %s", k.path, otherKernel)
	case err != nil:
		return k, hint.With(fmt.Errorf("the vm backend's kernel: %w", err), otherKernel)
	}
	if k.release = releaseOf([]byte(peek.Head(k.path, 1<<17))); k.release == "" {
		return k, hint.With(fmt.Errorf("%s is not a Linux kernel for amd64", k.path), otherKernel)
	}
	return k, nil
}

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
