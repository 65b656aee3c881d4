package installer

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
)

const (
	programName = "mcp-sandbox"
	cliPackage  = "mcp-sandbox/cmd/mcp-sandbox"
)

func programIn(dir ...string) string {
	path := filepath.Join(append(dir, programName)...)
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

// ownCLI returns the running program if that is the CLI, or else the CLI beside it, or "".
func ownCLI() string {
	self, err := os.Executable()
	if err != nil {
		return ""
	}
	for _, path := range []string{self, programIn(filepath.Dir(self))} {
		if isCLI(path) {
			return path
		}
	}
	return ""
}

// hasSelf is false for a tray with no CLI beside it, and for a guard whose program an upgrade has removed.
func (in *Installer) hasSelf() bool {
	_, err := os.Stat(in.self)
	return err == nil
}

// CLI returns a path at which the CLI can be run now. It prefers the one that was installed with this program.
func (in *Installer) CLI() (string, error) {
	return in.firstCLI(slices.Concat([]string{in.self}, in.usualPlaces(), in.placesOnPath()))
}

func (in *Installer) firstCLI(places []string) (string, error) {
	if i := slices.IndexFunc(places, isCLI); i >= 0 {
		return places[i], nil
	}
	return "", hint.With(fmt.Errorf("the %s command is not installed", programName),
		"install it, beside this program or in %s", filepath.Dir(in.usualPlaces()[0]))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// keptCopy is where the CLI is put when it runs from a place that will not last.
func (in *Installer) keptCopy() string { return programIn(in.state.Root, "bin") }

// usualPlaces are where packages and `make install` put the CLI.
func (in *Installer) usualPlaces() []string {
	places := []string{programIn(in.state.Home, ".local", "bin"), in.keptCopy()}
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/opt/homebrew/bin"} {
		places = append(places, programIn(in.system.Root, dir))
	}
	return places
}

// installed reports whether path leads to our CLI. A copy in any other place could be anybody's build.
func (in *Installer) installed(path string, rec *record) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	return sameFile(path, in.self) || slices.ContainsFunc(slices.Concat(in.usualPlaces(), rec.Programs), func(place string) bool {
		return sameFile(path, place) && isCLI(place)
	})
}

// placesOnPath are where a shell would look for the CLI.
func (in *Installer) placesOnPath() (places []string) {
	for _, dir := range filepath.SplitList(in.system.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			places = append(places, programIn(dir))
		}
	}
	return places
}

// lastingPath returns the path to write into entries. It prefers a link, such as Homebrew's, to the versioned
// folder behind it.
func (in *Installer) lastingPath(rec *record) (string, error) {
	usual := in.usualPlaces()
	if !in.hasSelf() {
		return in.firstCLI(slices.Concat(usual, rec.Programs))
	}
	for _, place := range slices.Concat(usual, slices.DeleteFunc(in.placesOnPath(), in.fleeting)) {
		info, err := os.Lstat(place)
		if err != nil || !sameFile(place, in.self) {
			continue
		}
		if target, _ := filepath.EvalSymlinks(place); info.Mode().IsRegular() || !in.fleeting(target) {
			return place, nil
		}
	}
	return in.keptCopy(), nil
}

// fleeting reports whether a program is in a temporary folder, a cache, the downloads or a checkout.
func (in *Installer) fleeting(path string) bool {
	if _, err := os.Stat(filepath.Join(path, "..", "..", "go.mod")); err == nil {
		return true
	}
	if _, err := os.Stat(filepath.Join(path, "..", "go.mod")); err == nil {
		return true
	}
	dirs := []string{os.TempDir(), "/tmp", "/var/tmp", "/private", "/nix/store"}
	for _, name := range []string{"Downloads", ".cache", filepath.Join("Library", "Caches")} {
		dirs = append(dirs, filepath.Join(in.state.Home, name))
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	})
}

// keepCopy makes the kept copy the same as the running CLI, and reports whether it had to.
func (in *Installer) keepCopy() (bool, error) {
	path := in.keptCopy()
	if !in.hasSelf() || sameFile(in.self, path) {
		return false, nil
	}
	program, err := os.ReadFile(in.self)
	if err != nil {
		return false, err
	}
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, program) {
		return false, nil
	}
	if _, err := in.state.Mkdir("bin"); err != nil {
		return false, err
	}
	opts := atomicfile.Options{Prepare: func(f *os.File) error { return f.Chmod(0o755) }, Commit: func() error { return makeWay(path) }}
	if err := atomicfile.Replace(path, program, opts); err != nil {
		return false, in.stateError(fmt.Errorf("copying this program to %s: %w", path, err))
	}
	return true, nil
}
