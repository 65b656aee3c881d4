//go:build linux

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Home is a scratch home folder with the CLI installed in it. When its test ends, whatever it left running is
// ended and the folder is removed.
type Home struct {
	Dir     string
	CLI     string // ~/.local/bin/mcp-sandbox
	User    User
	Backend Backend  // "" without On
	Tier    Tier     // "" without On
	Engine  *Engine  // nil unless the backend is Container
	Env     []string // all that commands get; a test may add to it

	t     testing.TB
	name  string
	build Build
	etc   string // see OwnEtc
}

// Option adjusts a NewHome.
type Option func(*Home)

// As gives the home to user.
func As(user User) Option { return func(h *Home) { h.User = user } }

// On stores the settings that make backend the default.
func On(backend Backend) Option { return func(h *Home) { h.Backend = backend } }

// OnEngine is On(Container) with an engine other than the shared one.
func OnEngine(engine *Engine) Option {
	return func(h *Home) { h.Backend, h.Engine = Container, engine }
}

// Race installs a CLI with the race detector. A race in any of its processes on the host fails the test.
func Race() Option { return func(h *Home) { h.build.Race = true } }

// Named sets the name of the home folder itself, to try spaces and accents in paths.
func Named(name string) Option { return func(h *Home) { h.name = name } }

// NewHome makes a home for the user who runs the tests.
func NewHome(t testing.TB, options ...Option) *Home {
	t.Helper()
	h := &Home{t: t, User: Self(), name: "home"}
	for _, option := range options {
		option(h)
	}
	h.settleTier()
	h.build.Race = h.build.Race && h.Backend != VM // the CLI is the guest too, and emulation slows that enough
	// Not t.TempDir: its names are too long for socket paths, and other users cannot enter it.
	parent, err := os.MkdirTemp(runDir(), "")
	check(t, err)
	check(t, os.Chmod(parent, 0o755))
	h.Dir = filepath.Join(parent, h.name)
	t.Cleanup(func() {
		h.endLeftovers()
		h.reportRaces()
		removeTree(parent)
	})
	h.Mkdir(".")
	h.Env = []string{
		"HOME=" + h.Dir, "USER=" + h.User.Name, "LOGNAME=" + h.User.Name, "LANG=C.UTF-8", "PATH=" + h.searchPath(),
	}
	if h.build.Race {
		h.Env = append(h.Env, `GORACE=atexit_sleep_ms=0 log_path="`+h.Path(raceReports)+`"`)
	}
	h.Write(".npmrc", "registry="+NPMRegistry+"\naudit=false\nfund=false\nupdate-notifier=false\n")
	h.CLI = h.Install(Program(t, "cmd/mcp-sandbox", h.build))
	if h.Backend != "" {
		h.use(h.Backend)
	}
	return h
}

func (h *Home) searchPath() string {
	dirs := []string{h.Path(".local/bin")}
	if node, err := exec.LookPath("node"); err == nil && !strings.HasPrefix(node, "/usr/") {
		dirs = append(dirs, filepath.Dir(node))
	}
	return strings.Join(append(dirs, "/usr/local/bin", "/usr/bin", "/bin"), ":")
}

// Path returns a path in the home. An absolute path is returned as it is, here and in the methods below.
func (h *Home) Path(elem ...string) string {
	path := filepath.Join(elem...)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(h.Dir, path)
}

// State returns a path in the home's state folder.
func (h *Home) State(elem ...string) string {
	return filepath.Join(h.Dir, ".mcp-sandbox", filepath.Join(elem...))
}

// Mkdir makes a folder, and those above it, as the home's user. It returns the full path.
func (h *Home) Mkdir(name string) string {
	h.t.Helper()
	path := h.Path(name)
	if _, err := os.Stat(path); err != nil {
		h.Mkdir(filepath.Dir(path))
		check(h.t, os.Mkdir(path, 0o755))
		check(h.t, os.Chown(path, h.User.UID, h.User.GID))
	}
	return path
}

// Write writes a file in place as the home's user, and returns its full path.
func (h *Home) Write(name, content string) string {
	h.t.Helper()
	path := h.Path(name)
	h.Mkdir(filepath.Dir(path))
	check(h.t, os.WriteFile(path, []byte(content), 0o644))
	check(h.t, os.Chown(path, h.User.UID, h.User.GID))
	return path
}

// Read returns a file's content.
func (h *Home) Read(name string) string {
	h.t.Helper()
	data, err := os.ReadFile(h.Path(name))
	check(h.t, err)
	return string(data)
}

// Install puts a result of Program in ~/.local/bin, and returns its path there.
func (h *Home) Install(program string) string {
	h.t.Helper()
	path := filepath.Join(h.Mkdir(".local/bin"), filepath.Base(program))
	// A copy could be busy when it is first run: a parallel test's fork may hold it open for writing.
	check(h.t, os.Link(program, path))
	return path
}

const raceReports = ".race-report"

func (h *Home) reportRaces() {
	reports, _ := filepath.Glob(h.Path(raceReports + ".*"))
	for _, report := range reports {
		h.t.Errorf("the race detector reported:\n%s", h.Read(report))
	}
}
