package local

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"mcp-sandbox/bridge/guest/embedded"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// userName is the name that a server runs under.
const userName = "sandbox"

// keptFor is how long the folder of another build stays.
const keptFor = 7 * 24 * time.Hour

// support is the folder of the files that every sandbox of one build and platform is given: the guest, the files of
// /etc that name its user and its resolver, empty stand-ins for what is hidden, and our scripts.
//
// The guest in it is a link or a copy, so that replacing the CLI
// disturbs no running bridge, and so that an engine in a virtual machine finds it under the home folder.
type support string

// openSupport returns the folder for a platform, which it makes if need be.
func openSupport(ctx context.Context, dir state.Dir, p plan.Platform) (support, error) {
	stamp, err := guestStamp(p)
	if err != nil {
		return "", fmt.Errorf("preparing the guest: %w", err)
	}
	path := dir.Path("cache", "guest-"+stamp)
	if !peek.Exists(filepath.Join(path, "guest")) {
		if err := fill(ctx, dir, path, p); err != nil {
			return "", fmt.Errorf("preparing the guest: %w", err)
		}
	}
	resolved, err := peek.Real(path)
	return support(resolved), err
}

func fill(ctx context.Context, dir state.Dir, path string, p plan.Platform) error {
	// Clients start their servers all at once, and none may replace a file that another is mounting.
	unlock, err := dir.Lock(ctx, "guest")
	if err != nil {
		return err
	}
	defer unlock()
	guest := filepath.Join(path, "guest")
	if peek.Exists(guest) {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(path, "empty-folder"), 0o700); err != nil {
		return err
	}
	defer RemoveOld(filepath.Dir(path), "guest-")
	files := etcFiles(p)
	files["empty-file"] = ""
	for name, text := range files {
		if err := atomicfile.Replace(filepath.Join(path, name), []byte(text), atomicfile.Options{Prepare: chmod(0o644), Volatile: true}); err != nil {
			return err
		}
	}
	// The guest comes last, as it stands for the whole.
	if linkSelf(p.Arch, guest) {
		return nil
	}
	program, err := readGuest(p.Arch)
	if err != nil {
		return err
	}
	return atomicfile.Replace(guest, program, atomicfile.Options{Prepare: chmod(0o755)})
}

func chmod(mode fs.FileMode) func(*os.File) error {
	return func(f *os.File) error { return f.Chmod(mode) }
}

// RemoveOld removes the folders of older builds, by the start of their names. A bridge that still needs one makes it again.
func RemoveOld(cache, prefix string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > keptFor {
			_ = os.RemoveAll(filepath.Join(cache, entry.Name()))
		}
	}
}

func etcFiles(p plan.Platform) map[string]string {
	if p.Home == "" || strings.ContainsAny(p.Home, ":\n") {
		p.Home = wire.HomeDir
	}
	return map[string]string{
		"passwd":        fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", userName, p.UID, p.GID, p.Home),
		"group":         fmt.Sprintf("%s:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", userName, p.GID),
		"hosts":         "127.0.0.1 localhost sandbox\n::1 localhost\n",
		"resolv.conf":   "nameserver 127.0.0.1\nsearch .\noptions timeout:30 attempts:5\n", // a lookup may wait for the user
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	}
}

// mounts returns the guest and the files of /etc.
func (f support) mounts() []wire.Mount {
	mounts := []wire.Mount{{Source: filepath.Join(string(f), "guest"), Path: wire.GuestPath, ReadOnly: true}}
	for name := range etcFiles(plan.Platform{}) {
		mounts = append(mounts, wire.Mount{Source: filepath.Join(string(f), name), Path: "/etc/" + name, ReadOnly: true})
	}
	return mounts
}

// standIns returns what the guest opens in place of a hidden file or folder.
func (f support) standIns() []wire.Mount {
	return []wire.Mount{
		{Source: filepath.Join(string(f), "empty-file"), Path: wire.EmptyFile, ReadOnly: true},
		{Source: filepath.Join(string(f), "empty-folder"), Path: wire.EmptyFolder, ReadOnly: true},
	}
}

// standIn returns something empty of the same kind as path.
func (f support) standIn(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(string(f), "empty-folder")
	}
	return filepath.Join(string(f), "empty-file")
}

// script returns an executable file that holds text. All servers share these, and a repository can choose a text, so the
// name has the whole digest.
func (f support) script(text string) (string, error) {
	path := filepath.Join(string(f), fmt.Sprintf("script-%x", sha256.Sum256([]byte(text))))
	if peek.Exists(path) {
		return path, nil
	}
	// Another launch may be mounting the one that it has just written.
	unlessThere := func() error {
		if peek.Exists(path) {
			return os.ErrExist
		}
		return nil
	}
	if err := atomicfile.Replace(path, []byte(text), atomicfile.Options{Prepare: chmod(0o755), Commit: unlessThere}); err != nil && !peek.Exists(path) {
		return "", err
	}
	return path, nil
}

// guestStamp tells one build's support files from another's. It never looks at our path, where an upgrade may have
// put another build.
func guestStamp(p plan.Platform) (string, error) {
	user := fmt.Sprint(p.Arch, p.UID, p.GID, p.Home)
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
