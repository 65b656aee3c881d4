package sandbox

import (
	_ "embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/wire"
)

//go:embed browser.sh
var browserScript string

// planBrowser gives the server a program that starts Chromium, and returns its path in the sandbox.
func (s *site) planBrowser(p *plan) (string, error) {
	if s.isNative() {
		browser, folder := findBrowser(s.machine.Dir.Home)
		if p.env["MCP_SANDBOX_BROWSER"] = browser; browser == "" {
			s.hooks.Event("there is no Chrome or Chromium on this machine that can run in a sandbox (hint: install one that is not a snap, or use --backend container)")
		} else if folder != "" {
			p.mounts = append(p.mounts, wire.Mount{Source: folder, Path: folder, ReadOnly: true})
		}
	}
	dropProfileLocks(p.home)
	return s.addScript(p, "mcp-sandbox-browser", browserScript)
}

// findBrowser returns a Chromium of the host, and its folder unless that is among the system's files.
func findBrowser(home string) (browser, folder string) {
	candidates := []string{"/opt/google/chrome/chrome", "/usr/bin/chromium", "/usr/lib64/chromium-browser/chromium-browser", "/opt/microsoft/msedge/msedge"}
	downloaded, _ := fs.Glob(os.DirFS(home), ".cache/ms-playwright/chromium-*/chrome-linux*/chrome")
	for _, name := range slices.Backward(downloaded) {
		candidates = append(candidates, filepath.Join(home, name))
	}
	for _, candidate := range candidates {
		path, err := filepath.EvalSymlinks(candidate)
		switch {
		case err != nil, filepath.Base(path) == "snap":
		case strings.HasPrefix(path, "/usr/"):
			return candidate, ""
		case filepath.Base(filepath.Dir(path)) == filepath.Base(filepath.Dir(candidate)):
			return path, filepath.Dir(path)
		}
	}
	return "", ""
}

// dropProfileLocks removes the locks of browsers that ended with their sandboxes. Playwright would take one for
// live whenever a new process has the old one's id. browser.sh keeps a lock that holds across sandboxes.
func dropProfileLocks(home string) {
	root, err := os.OpenRoot(home)
	if err != nil {
		return
	}
	defer root.Close()
	locks, _ := fs.Glob(root.FS(), ".cache/*/*/Singleton*")
	for _, lock := range locks {
		_ = root.Remove(lock)
	}
}
