//go:build linux

package rig

import (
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
	dir := filepath.Join(cache, strings.NewReplacer("/", "-", "@", "-").Replace(string(p[1:])))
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
