package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/guest/embedded"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// furniture is a folder of what every sandbox is given: the guest, the files of /etc that name its user and its
// resolver, and empty stand-ins for what is hidden. It is a link or a copy, so that replacing the CLI disturbs no running
// bridge, and so that an engine in a virtual machine finds it under the home folder.
type furniture string

const userName = "sandbox"

func furnish(ctx context.Context, dir state.Dir, p backend.Platform) (furniture, error) {
	stamp, err := guestStamp(p)
	if err != nil {
		return "", fmt.Errorf("preparing the guest: %w", err)
	}
	path := dir.Path("cache", "guest-"+stamp)
	if !peek.Exists(filepath.Join(path, "guest")) {
		if err := makeFurniture(ctx, dir, path, p); err != nil {
			return "", fmt.Errorf("preparing the guest: %w", err)
		}
	}
	resolved, err := filepath.EvalSymlinks(path)
	return furniture(resolved), err
}

func makeFurniture(ctx context.Context, dir state.Dir, path string, p backend.Platform) error {
	// Clients start their servers all at once, and none may replace a file that another is mounting.
	unlock, err := dir.Lock(ctx, "guest")
	if err != nil {
		return err
	}
	defer unlock()
	if peek.Exists(filepath.Join(path, "guest")) {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(path, "empty-folder"), 0o700); err != nil {
		return err
	}
	write := func(name string, mode fs.FileMode, data []byte) error {
		return atomicfile.Replace(filepath.Join(path, name), data, atomicfile.Options{Prepare: func(f *os.File) error { return f.Chmod(mode) }, Volatile: name != "guest"})
	}
	for name, text := range etcFiles(p) {
		err = cmp.Or(err, write(name, 0o644, []byte(text)))
	}
	// The guest comes last, as it stands for the whole.
	if err = cmp.Or(err, write("empty-file", 0o644, nil)); err == nil && !linkSelf(p.Arch, filepath.Join(path, "guest")) {
		var program []byte
		if program, err = readGuest(p.Arch); err == nil {
			err = write("guest", 0o755, program)
		}
	}
	// Those of older builds. A bridge that still needs one makes it again.
	others, _ := os.ReadDir(filepath.Dir(path))
	for _, other := range others {
		if info, err := other.Info(); err == nil && strings.HasPrefix(other.Name(), "guest-") && time.Since(info.ModTime()) > 7*24*time.Hour {
			_ = os.RemoveAll(filepath.Join(filepath.Dir(path), other.Name()))
		}
	}
	return err
}

func etcFiles(p backend.Platform) map[string]string {
	return map[string]string{
		"passwd":        fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", userName, p.UID, p.GID, wire.HomeDir),
		"group":         fmt.Sprintf("%s:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", userName, p.GID),
		"hosts":         "127.0.0.1 localhost sandbox\n::1 localhost\n",
		"resolv.conf":   "nameserver 127.0.0.1\nsearch .\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	}
}

// guestStamp tells one build's furniture from another's. It never looks at our path, where an upgrade may have
// put another build.
func guestStamp(p backend.Platform) (string, error) {
	user := fmt.Sprint(p.Arch, p.UID, p.GID)
	if isOwnGuest(p.Arch) {
		self, err := os.Stat("/proc/self/exe")
		if err != nil {
			return "", err
		}
		return peek.Fingerprint(user, self), nil
	}
	program, err := readGuest(p.Arch)
	return fmt.Sprintf("%08x%08x", crc32.ChecksumIEEE([]byte(user)), crc32.ChecksumIEEE(program)), err
}

func isOwnGuest(arch string) bool { return runtime.GOOS == "linux" && arch == runtime.GOARCH }

func readGuest(arch string) ([]byte, error) {
	if isOwnGuest(arch) {
		return os.ReadFile("/proc/self/exe")
	}
	f, err := embedded.Open(arch)
	if err != nil {
		return nil, hint.With(fmt.Errorf("this build has no guest for linux/%s", arch), "build with make, or use an image for this machine's processor")
	}
	defer f.Close()
	var program bytes.Buffer
	_, err = io.Copy(&program, f)
	return program.Bytes(), err
}

func (f furniture) mounts() []wire.Mount {
	mounts := []wire.Mount{{Source: filepath.Join(string(f), "guest"), Path: wire.GuestPath, ReadOnly: true}}
	for name := range etcFiles(backend.Platform{}) {
		mounts = append(mounts, wire.Mount{Source: filepath.Join(string(f), name), Path: "/etc/" + name, ReadOnly: true})
	}
	return mounts
}

// standIn returns something empty of the same kind as path.
func (f furniture) standIn(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(string(f), "empty-folder")
	}
	return filepath.Join(string(f), "empty-file")
}
