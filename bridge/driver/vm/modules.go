//go:build linux && amd64

package vm

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// neededModules drive the machine's devices. The first is the likeliest to be missing, as cloud kernels leave it out.
func neededModules() []string { return []string{"9p", "9pnet_virtio", "virtio_mmio", "virtio_console"} }

// module is a kernel's module, not compressed.
type module struct {
	name string
	code []byte
}

// modules returns those that a boot must load, each after what it depends on. It does not read modules.dep, which a
// package that is only unpacked lacks.
func (k kernel) modules(ctx context.Context) ([]module, error) {
	folder, err := k.moduleFolder()
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	_ = filepath.WalkDir(filepath.Join(folder, "kernel"), func(path string, _ fs.DirEntry, _ error) error { // what is missed is reported below
		files[moduleName(path)] = path
		return nil
	})
	builtIn, _ := os.ReadFile(filepath.Join(folder, "modules.builtin"))
	var have []string
	for path := range strings.FieldsSeq(string(builtIn)) {
		have = append(have, moduleName(path))
	}
	var ordered []module
	var add func(names []string) error
	add = func(names []string) error {
		for _, name := range names {
			if slices.Contains(have, name) {
				continue
			}
			if have = append(have, name); files[name] == "" {
				return k.unfit(fmt.Errorf("the kernel %s has no %s, built in or in %s", k.path, name, folder))
			}
			code, needs, err := readModule(ctx, files[name])
			if err != nil {
				return hint.Default(fmt.Errorf("reading %s: %w", files[name], err), "%s", k.instead)
			}
			if err := add(needs); err != nil {
				return err
			}
			ordered = append(ordered, module{name, code})
		}
		return nil
	}
	err = add(neededModules())
	return ordered, err
}

// moduleFolder looks in the package that the kernel was unpacked from, and then in the system.
func (k kernel) moduleFolder() (string, error) {
	beside := filepath.Dir(k.path)
	for _, parent := range []string{beside + "/../lib/modules", beside + "/../usr/lib/modules", beside + "/..", "/lib/modules"} {
		if folder := filepath.Join(parent, k.release); peek.Exists(filepath.Join(folder, "modules.builtin")) {
			return folder, nil
		}
	}
	return "", k.unfit(fmt.Errorf("the modules of the kernel %s are neither in /lib/modules/%s nor in ../lib/modules beside it", k.path, k.release))
}

// moduleName returns the name of the module in a file, or "".
func moduleName(path string) string {
	name, _, isModule := strings.Cut(filepath.Base(path), ".ko")
	if !isModule {
		return ""
	}
	return strings.ReplaceAll(name, "-", "_")
}

func readModule(ctx context.Context, path string) (code []byte, needs []string, err error) {
	var plain bytes.Buffer
	if code, err = os.ReadFile(path); err == nil {
		err = decompress(ctx, &plain, code)
	}
	if code = plain.Bytes(); err != nil {
		return nil, nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(code))
	if err != nil {
		return nil, nil, fmt.Errorf("it is no module: %w", err)
	}
	var info []byte
	if section := file.Section(".modinfo"); section != nil {
		info, err = section.Data()
	}
	return code, dependencies(string(info)), err
}

// dependencies returns the modules that a .modinfo section asks for, spelt as by moduleName.
func dependencies(info string) (needs []string) {
	for field := range strings.SplitSeq(info, "\x00") {
		if list, ok := strings.CutPrefix(field, "depends="); ok {
			needs = strings.Fields(strings.NewReplacer(",", " ", "-", "_").Replace(list))
		}
	}
	return needs
}

const gzipMagic = "\x1f\x8b"

// decompress writes data itself if it is not compressed. It has the system's programs do the work, since the Go library
// for xz lacks the filter that kernels use, and a system has the program for its own modules.
func decompress(ctx context.Context, to io.Writer, data []byte) error {
	for magic, name := range map[string]string{gzipMagic: "gzip", "\xfd7zXZ\x00": "xz", "\x28\xb5\x2f\xfd": "zstd"} {
		if !bytes.HasPrefix(data, []byte(magic)) {
			continue
		}
		program := systemProgram(name)
		if program == "" {
			return hint.With(fmt.Errorf("it is compressed with %s, which is not installed", name), "install %s", name)
		}
		cmd := exec.CommandContext(ctx, program, "--decompress", "--stdout")
		cmd.Stdin, cmd.Stdout, cmd.Env, cmd.Dir = bytes.NewReader(data), to, []string{}, "/"
		if err := cmd.Run(); err != nil {
			return hint.With(fmt.Errorf("%s: %w", name, err), "install or unpack the kernel's package again")
		}
		return nil
	}
	_, err := to.Write(data)
	return err
}

// systemProgram never looks on a PATH, which an entry can set.
func systemProgram(name string) string {
	return machine.FindProgram(name, filepath.SplitList(machine.SystemPath))
}
