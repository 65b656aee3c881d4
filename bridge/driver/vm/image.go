//go:build linux && amd64

package vm

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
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
	made.initramfs, err = once(ctx, dir, folder, "initramfs", func() ([]byte, error) { return initramfs(ctx, k) })
	if err != nil {
		return made, err
	}
	// Only a kernel that unpacks itself is put at a random address.
	name := "vmlinuz"
	if emulated {
		name = "vmlinux"
	}
	made.kernel, err = once(ctx, dir, folder, name, func() ([]byte, error) {
		code, err := os.ReadFile(k.path)
		if emulated {
			code = unpacked(ctx, code)
		}
		return code, cmp.Or(err, ctx.Err())
	})
	return made, err
}

// once returns the resolved path of a file that one launch builds, while the others wait.
func once(ctx context.Context, dir state.Dir, folder, name string, build func() ([]byte, error)) (string, error) {
	path := filepath.Join(folder, name)
	if peek.Exists(path) {
		return filepath.EvalSymlinks(path)
	}
	unlock, err := dir.Lock(ctx, "vm")
	if err != nil {
		return "", err
	}
	defer unlock()
	if !peek.Exists(path) {
		data, err := build()
		if err != nil {
			return "", err
		}
		atomicfile.RemoveLeftovers(folder)
		if err := atomicfile.Write(path, data); err != nil {
			return "", hint.With(fmt.Errorf("preparing the virtual machine: %w", err), "make room in %s", dir.Root)
		}
		local.RemoveOld(filepath.Dir(folder), "vm-")
	}
	return filepath.EvalSymlinks(path)
}

// initramfs returns an archive of the guest and the modules. It is not compressed, which would only cost time.
func initramfs(ctx context.Context, k kernel) ([]byte, error) {
	modules, err := k.modules(ctx)
	if err = cmp.Or(err, checkStatic(ownProgram)); err != nil {
		return nil, err
	}
	guest, err := os.ReadFile(ownProgram)
	var archive bytes.Buffer
	w := cpio.NewWriter(&archive)
	add := func(path string, mode cpio.FileMode, data []byte) {
		header := &cpio.Header{Name: strings.TrimPrefix(path, "/"), Mode: mode, Size: int64(len(data))}
		if err = cmp.Or(err, w.WriteHeader(header)); err == nil {
			_, err = w.Write(data)
		}
	}
	add(wire.InitPath, cpio.TypeReg|0o755, guest)
	add(wire.ModulesDir, cpio.TypeDir|0o755, nil)
	for i, m := range modules {
		add(fmt.Sprintf("%s/%03d-%s", wire.ModulesDir, i, m.name), cpio.TypeReg|0o644, m.code)
	}
	err = cmp.Or(err, w.Close())
	return archive.Bytes(), err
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
