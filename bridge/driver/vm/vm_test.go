//go:build linux && amd64

package vm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/e2e/rig"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(hint.Text(err), part) {
			t.Errorf("want %q in %v (%s)", part, err, hint.Of(err))
		}
	}
}

func debianKernel(t *testing.T) kernel {
	if _, err := os.Stat(rig.VMKernel); err != nil {
		rig.Missing(t, "Debian's kernel at "+rig.VMKernel)
	}
	k, err := findKernel(state.In(t.TempDir()), rig.VMKernel)
	must(t, err)
	return k
}

func names(modules []module) (all []string) {
	for _, m := range modules {
		all = append(all, m.name)
	}
	return all
}

func TestModulesAreFoundCompressedBuiltInOrNotAtAll(t *testing.T) {
	k := debianKernel(t)
	plain, err := k.modules(t.Context())
	must(t, err)
	order := names(plain)
	for before, after := range map[string]string{"9pnet": "9p", "virtio_ring": "9pnet_virtio", "virtio": "virtio_console"} {
		if i := slices.Index(order, before); i < 0 || i > slices.Index(order, after) {
			t.Errorf("%s must come before %s: %v", before, after, order)
		}
	}

	// As Fedora and Arch have it: the kernel lies among its modules.
	folder := filepath.Join(t.TempDir(), k.release)
	must(t, os.MkdirAll(folder+"/kernel", 0o755))
	other := kernel{path: folder + "/vmlinuz", release: k.release, instead: k.instead}
	_, err = other.modules(t.Context())
	wantError(t, err, "are neither in", "vm_kernel")
	must(t, os.WriteFile(folder+"/modules.builtin", []byte("kernel/drivers/virtio/virtio-mmio.ko\n"), 0o644))
	_, err = other.modules(t.Context())
	wantError(t, err, "has no 9p,", "generic kernel")
	for i, m := range plain {
		path := filepath.Join(folder, "kernel", m.name+".ko")
		must(t, os.WriteFile(path, m.code, 0o644))
		packer := [][]string{{"gzip"}, {"xz", "-0"}, {"zstd", "--rm"}}[i%3]
		must(t, exec.Command(rig.Need(t, packer[0]), append(packer[1:], path)...).Run())
	}
	packed, err := other.modules(t.Context())
	must(t, err)
	want := slices.DeleteFunc(plain, func(m module) bool { return m.name == "virtio_mmio" })
	if !slices.EqualFunc(packed, want, func(a, b module) bool { return a.name == b.name && bytes.Equal(a.code, b.code) }) {
		t.Errorf("got %v, want %v with the same code", names(packed), names(want))
	}
}

func TestAKernelIsUnpackedOnlyIfItCanBeBootedSo(t *testing.T) {
	image, err := os.ReadFile(debianKernel(t).path)
	must(t, err)
	unpacks := func(image []byte) bool {
		to, err := os.CreateTemp(t.TempDir(), "")
		must(t, err)
		defer to.Close()
		return unpack(t.Context(), to, image)
	}
	if !unpacks(image) {
		t.Error("Debian's kernel was left packed")
	}
	program, err := os.ReadFile("/bin/sh") // which has no entry for PVH
	must(t, err)
	for _, payload := range [][]byte{program, []byte("\x02\x21\x4c\x18 packed with lz4")} {
		if unpacks(bzImage("1.0 (x)", payload)) {
			t.Errorf("the payload %.8q was taken for a kernel", payload)
		}
	}
}

func bzImage(version string, payload []byte) []byte {
	image := make([]byte, 3*sector)
	image[setupSectorsAt] = 2
	copy(image[magicAt:], "HdrS")
	binary.LittleEndian.PutUint16(image[versionAt:], sector)
	copy(image[2*sector:], version)
	binary.LittleEndian.PutUint32(image[payloadLengthAt:], uint32(len(payload)+4))
	return slices.Concat(image, payload, []byte("size"))
}

func FuzzAReleaseNamesOneFolder(f *testing.F) {
	for _, version := range []string{"6.1.0-1-amd64 (x@y) #1", "../../etc (x)", ".. (x)", "\x1b[2J (x)", ""} {
		f.Add(bzImage(version, []byte("payload")))
	}
	f.Fuzz(func(t *testing.T, image []byte) {
		release := releaseOf(image)
		if release == ".." || strings.ContainsAny(release, "/\x1b\x00") || !bytes.Contains(image, payloadOf(image)) {
			t.Errorf("got the release %q", release)
		}
	})
}

func FuzzAModuleNeedsOnlyPlainNames(f *testing.F) {
	f.Add("license=GPL\x00depends=9pnet,virtio-ring\x00softdep=x\x00", "netfs")
	f.Add("depends=\x00depends=,, ,\x00", "a-b")
	f.Fuzz(func(t *testing.T, info, name string) {
		for _, need := range dependencies(info) {
			if need == "" || strings.ContainsAny(need, ",- \x00") {
				t.Errorf("got the name %q", need)
			}
		}
		if name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" {
			if got := dependencies(info + "\x00depends=9p," + name + "\x00x=depends=y"); !slices.Equal(got, []string{"9p", moduleName(name + ".ko.xz")}) {
				t.Errorf("got %q for %q", got, name)
			}
		}
	})
}

func TestAKernelIsRefusedWhereAShareOfTheHomeHasIt(t *testing.T) {
	dir := state.In(t.TempDir())
	place := func(folder string) string {
		must(t, os.MkdirAll(folder, 0o700))
		must(t, os.WriteFile(folder+"/vmlinuz", bzImage("1.0 (x)", nil), 0o644))
		return folder + "/vmlinuz"
	}
	_, err := findKernel(dir, place(dir.Home+"/kernel/boot"))
	wantError(t, err, "could replace it", kernelFolder(dir))
	for _, folder := range []string{kernelFolder(dir) + "/boot", t.TempDir()} {
		_, err = findKernel(dir, place(folder))
		must(t, err)
	}
}

func TestOneOfManyStartsBuildsAFileAndAFailureLeavesNone(t *testing.T) {
	dir := state.In(t.TempDir())
	folder := dir.Path("cache", "vm-test")
	if _, err := once(t.Context(), dir, folder, "file", func(*os.File) error { return io.ErrUnexpectedEOF }); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	var builds atomic.Int32
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() {
			path, err := once(t.Context(), dir, folder, "file", func(to *os.File) error {
				builds.Add(1)
				_, err := to.WriteString("whole")
				return err
			})
			if data, _ := os.ReadFile(path); err != nil || string(data) != "whole" {
				t.Errorf("got %q, %v", data, err)
			}
		})
	}
	if starts.Wait(); builds.Load() != 1 {
		t.Errorf("it was built %d times", builds.Load())
	}
}

func TestKVMNeedsTheProcessorAndTheDevice(t *testing.T) {
	device := filepath.Join(t.TempDir(), "kvm")
	const amd, none = "flags\t\t: fpu svm sse2\n", "flags\t\t: fpu hypervisor svm_lock\n"
	wantError(t, checkKVM(device, amd), "there is no "+device, "firmware", "vm_emulate")
	must(t, os.WriteFile(device, nil, 0o600))
	must(t, checkKVM(device, amd))
	wantError(t, checkKVM(device, none), "neither VT-x nor AMD-V", "nested")
	wantError(t, checkKVM(device+"/closed", amd), "you may not use", "usermod -aG kvm")
}

func TestOnlyAMachineUnderKVMGetsItsDevice(t *testing.T) {
	spec := local.Spec{Memory: 1 << 30, CPUs: 0.5}
	for _, emulated := range []bool{false, true} {
		arguments := strings.Join(hardwareFor(spec, emulated).arguments(), " ")
		device := slices.ContainsFunc(jailMounts(nil, image{}, emulated), func(m wire.Mount) bool { return m.Device })
		if device == emulated || strings.Contains(arguments, "-accel kvm") == emulated || strings.Contains(arguments, "mitigations=off") != emulated {
			t.Errorf("emulated: %v, the device: %v, %s", emulated, device, arguments)
		}
	}
	if got := counterKHz("cpu MHz\t\t: 800.000\nbogomips\t: 4890.81\n"); got != 2445405 {
		t.Errorf("the counter runs at %d kHz", got)
	}
}
