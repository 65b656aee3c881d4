//go:build linux && amd64

package vm

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// ownProgram is the guest. It is this build even after an upgrade has replaced the file.
const ownProgram = "/proc/self/exe"

// image is the two files that QEMU boots.
type image struct{ kernel, initramfs string }

// openImage returns the files for a kernel and this build, which it makes if need be. They are copies, so that neither
// an upgrade nor a server with a share can change them.
func openImage(ctx context.Context, dir state.Dir, k kernel, emulated bool) (made image, err error) {
	self, err := os.Stat(ownProgram)
	if err != nil {
		return made, err
	}
	folder := dir.Path("cache", "vm-"+peek.Fingerprint(peek.Fingerprint(k.path, k.info), self))
	made.initramfs, err = once(ctx, dir, folder, "initramfs", func(to *os.File) error { return writeInitramfs(ctx, to, k) })
	if err != nil {
		return made, err
	}
	// Only a kernel that unpacks itself is put at a random address.
	name := "vmlinuz"
	if emulated {
		name = "vmlinux"
	}
	made.kernel, err = once(ctx, dir, folder, name, func(to *os.File) error {
		code, err := os.ReadFile(k.path)
		if err != nil || emulated && unpack(ctx, to, code) {
			return err
		}
		_, err = to.WriteAt(code, 0)
		return cmp.Or(err, to.Truncate(int64(len(code))), ctx.Err())
	})
	return made, err
}

// once returns the resolved path of a file that one launch writes, while the others wait. The files are too large to
// pass through the bridge's memory.
func once(ctx context.Context, dir state.Dir, folder, name string, write func(*os.File) error) (string, error) {
	path := filepath.Join(folder, name)
	if peek.Exists(path) {
		return peek.Real(path)
	}
	unlock, err := dir.Lock(ctx, "vm")
	if err != nil {
		return "", err
	}
	defer unlock()
	if !peek.Exists(path) {
		atomicfile.RemoveLeftovers(folder)
		if err := cmp.Or(os.MkdirAll(folder, 0o700), atomicfile.Replace(path, nil, atomicfile.Options{Prepare: write})); err != nil {
			return "", hint.Default(fmt.Errorf("preparing the virtual machine: %w", err), "make room in %s", dir.Root)
		}
		local.RemoveOld(filepath.Dir(folder), "vm-")
	}
	return peek.Real(path)
}

// writeInitramfs writes an archive of the guest and the modules. It is not compressed, which would only cost time.
func writeInitramfs(ctx context.Context, to io.Writer, k kernel) error {
	modules, err := k.modules(ctx)
	if err = cmp.Or(err, checkStatic(ownProgram)); err != nil {
		return err
	}
	guest, err := os.Open(ownProgram)
	if err != nil {
		return err
	}
	defer guest.Close()
	info, err := guest.Stat()
	if err != nil {
		return err
	}
	archive := cpio.NewWriter(to)
	add := func(path string, mode cpio.FileMode, size int64, content io.Reader) {
		if err = cmp.Or(err, archive.WriteHeader(&cpio.Header{Name: strings.TrimPrefix(path, "/"), Mode: mode, Size: size})); err == nil && size > 0 {
			_, err = io.Copy(archive, content)
		}
	}
	add(wire.InitPath, cpio.TypeReg|0o755, info.Size(), guest)
	add(wire.ModulesDir, cpio.TypeDir|0o755, 0, nil)
	for i, m := range modules {
		add(fmt.Sprintf("%s/%03d-%s", wire.ModulesDir, i, m.name), cpio.TypeReg|0o644, int64(len(m.code)), bytes.NewReader(m.code))
	}
	return cmp.Or(err, archive.Close())
}

// checkStatic refuses a guest that needs libraries, since there are none until it has mounted them.
func checkStatic(program string) error {
	file, err := elf.Open(program)
	if err != nil {
		return err
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return hint.With(errors.New("this build of mcp-sandbox needs the C library, so a kernel cannot start it"), "use a release, or build it with make")
	}
	return nil
}
