// Package executable finds the installed CLI, tells it from other programs of its name, and chooses the path to it
// that is written into entries.
package executable

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/clients"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// Name is what the CLI is called.
const Name = "mcp-sandbox"

const cliPackage = "mcp-sandbox/cmd/mcp-sandbox"

// Locator looks for one user's CLI.
type Locator struct {
	Self   string // as Own returns it
	State  state.Dir
	System clients.System
}

// In returns the path that the CLI would have in a folder.
func In(dir ...string) string {
	path := filepath.Join(append(dir, Name)...)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	return path
}

// isCLI tells our CLI, of any version, from another program of that name.
func isCLI(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	info, err := buildinfo.ReadFile(path)
	return err == nil && strings.TrimSuffix(info.Path, ".test") == cliPackage
}

// Own returns the running program if that is the CLI, or else the CLI beside it, or "".
func Own() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	for _, path := range []string{self, In(filepath.Dir(self))} {
		if isCLI(path) {
			return path
		}
	}
	return ""
}

// hasSelf is false for a tray with no CLI beside it, and for a guard whose program an upgrade has removed.
func (l Locator) hasSelf() bool {
	_, err := os.Stat(l.Self)
	return err == nil
}

// Find returns a path at which the CLI can be run now. It prefers the one that was installed with this program.
func (l Locator) Find() (string, error) {
	return l.firstCLI(slices.Concat([]string{l.Self}, l.usualPlaces(), l.placesOnPath()))
}

func (l Locator) firstCLI(places []string) (string, error) {
	if i := slices.IndexFunc(places, isCLI); i >= 0 {
		return places[i], nil
	}
	return "", hint.With(fmt.Errorf("the %s command is not installed", Name),
		"install it, beside this program or in %s", filepath.Dir(l.usualPlaces()[0]))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// KeptCopy is where the CLI is put when it runs from a place that will not last.
func (l Locator) KeptCopy() string { return In(l.State.Root, "bin") }

// usualPlaces are where packages and `make install` put the CLI.
func (l Locator) usualPlaces() []string {
	places := []string{In(l.State.Home, ".local", "bin"), l.KeptCopy()}
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/opt/homebrew/bin"} {
		places = append(places, In(l.System.Root, dir))
	}
	return places
}

// Installed reports whether path leads to our CLI. A copy in any other place could be anybody's build.
// written are the paths that have been put into entries.
func (l Locator) Installed(path string, written []string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	return sameFile(path, l.Self) || slices.ContainsFunc(slices.Concat(l.usualPlaces(), written), func(place string) bool {
		return sameFile(path, place) && isCLI(place)
	})
}

// placesOnPath are where a shell would look for the CLI.
func (l Locator) placesOnPath() (places []string) {
	for _, dir := range filepath.SplitList(l.System.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			places = append(places, In(dir))
		}
	}
	return places
}

// LastingPath returns the path to write into entries. It prefers a link, such as Homebrew's, to the versioned
// folder behind it.
func (l Locator) LastingPath(written []string) (string, error) {
	usual := l.usualPlaces()
	if !l.hasSelf() {
		return l.firstCLI(slices.Concat(usual, written))
	}
	for _, place := range slices.Concat(usual, slices.DeleteFunc(l.placesOnPath(), l.fleeting)) {
		info, err := os.Lstat(place)
		if err != nil || !sameFile(place, l.Self) {
			continue
		}
		if target, _ := peek.Real(place); info.Mode().IsRegular() || !l.fleeting(target) {
			return place, nil
		}
	}
	return l.KeptCopy(), nil
}

// fleeting reports whether a program is in a temporary folder, a cache, the downloads or a checkout.
func (l Locator) fleeting(path string) bool {
	for _, up := range []string{"../..", ".."} {
		if _, err := os.Stat(filepath.Join(path, up, "go.mod")); err == nil {
			return true
		}
	}
	dirs := []string{os.TempDir(), "/tmp", "/var/tmp", "/private", "/nix/store"}
	for _, name := range []string{"Downloads", ".cache", filepath.Join("Library", "Caches")} {
		dirs = append(dirs, filepath.Join(l.State.Home, name))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	})
}

// KeepCopy makes the kept copy the same as the running CLI, and reports whether it had to.
func (l Locator) KeepCopy() (bool, error) {
	path := l.KeptCopy()
	if !l.hasSelf() || sameFile(l.Self, path) {
		return false, nil
	}
	program, err := os.ReadFile(l.Self)
	if err != nil {
		return false, err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, program) {
		return false, nil
	}
	if _, err := l.State.Mkdir("bin"); err != nil {
		return false, err
	}
	opts := atomicfile.Options{Prepare: func(f *os.File) error { return f.Chmod(0o755) }, Commit: func() error { return makeWay(path) }}
	if err := atomicfile.Replace(path, program, opts); err != nil {
		return false, hint.Default(fmt.Errorf("copying this program to %s: %w", path, err), "make sure that %s is writable and its disk has room", l.State.Root)
	}
	return true, nil
}

// makeWay moves a program aside on Windows, where one that is running can be renamed but not replaced.
func makeWay(program string) error {
	if runtime.GOOS != "windows" {
		return nil
	}
	_ = os.Remove(program + ".old")
	if err := os.Rename(program, program+".old"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
