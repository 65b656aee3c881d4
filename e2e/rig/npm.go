//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Package is an npm package at a pinned version.
type Package string

// The real programs that the tests run.
const (
	codexCLI   Package = "@openai/codex@0.177.3"
	Commands   Package = "mcp-server-commands@0.5.0"
	SDK        Package = "@modelcontextprotocol/sdk@1.32.3"
	Everything Package = "@modelcontextprotocol/server-everything@2026.8.31"
	Filesystem Package = "@modelcontextprotocol/server-filesystem@2026.8.31"
)

// Spec returns name@version, as npx takes it.
func (p Package) Spec() string { return string(p) }

// Name returns the name without the version.
func (p Package) Name() string { return string(p[:strings.LastIndexByte(string(p), '@')]) }

// Dir returns a folder whose node_modules holds the package. It is installed once per machine: only read it.
func (p Package) Dir(t testing.TB) string {
	t.Helper()
	NeedIsolation(t)
	npm := Need(t, "npm")
	cache, err := cacheDir("packages")
	check(t, err)
	dir := filepath.Join(cache, p.folder())
	once(t, dir, func(partial string) {
		check(t, os.Mkdir(partial, 0o755))
		cmd := exec.Command(npm, "install", "--prefix", partial, "--registry", NPMRegistry,
			"--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", p.Spec())
		cmd.Dir, cmd.Env = partial, []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("installing %s: %v\n%s", p, err, out)
		}
	})
	return dir
}

// Bin returns the real path of one of the package's programs, such as "mcp-server-everything".
func (p Package) Bin(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(filepath.Join(p.Dir(t), "node_modules", ".bin", name))
	check(t, err)
	return path
}

// Preinstall fills the home's store as a first `run -- npx -y PACKAGE` on its backend does, for a test that is
// not about installing. The product installs each package once per run and backend, and homes get copies.
func (h *Home) Preinstall(packages ...Package) {
	h.t.Helper()
	NeedIsolation(h.t)
	backend := h.Backend
	if backend == VM {
		backend = Native // which fills the same store, and far sooner
	}
	for _, p := range packages {
		store := filepath.Join(runDir(), fmt.Sprintf("store-%s-%s", backend, p.folder()))
		once(h.t, store, func(partial string) {
			first := NewHome(h.t, On(backend))
			first.Connect(first.Command(first.CLI, "run", "--", "npx", "-y", p.Spec()), nil).Close()
			first.WaitClean()
			check(h.t, os.Rename(first.State("store"), partial))
		})
		const script = `cp -a "$1/." "$2" && chown -R "$3" "$2"`
		owner := fmt.Sprint(h.User.UID, ":", h.User.GID)
		if out, err := exec.Command("sh", "-c", script, "sh", store, h.State("store"), owner).CombinedOutput(); err != nil {
			h.t.Fatalf("copying %s: %v\n%s", p, err, out)
		}
	}
}

func (p Package) folder() string {
	return strings.NewReplacer("/", "-", "@", "-").Replace(strings.TrimPrefix(string(p), "@"))
}
