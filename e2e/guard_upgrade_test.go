//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"
)

// Homebrew installs each version in a folder of its own, moves a link to it, and deletes the old folder.
func TestAutoOutlivesAnUpgradeThatRemovesItsProgram(t *testing.T) {
	t.Parallel()
	home := homeWithoutDesktop(t)
	moveTo := func(from, version string) string {
		path := home.Path(home.Mkdir("cellar/"+version), "mcp-sandbox")
		succeed(t, os.Rename(from, path))
		_ = os.Remove(home.CLI)
		succeed(t, os.Symlink(path, home.CLI))
		return path
	}
	first := moveTo(home.CLI, "1")
	w := startGuard(t, home, "--auto")
	moveTo(first, "2")

	home.Write(cursorConfig, pasted("weather"))
	w.await("sandboxed", "weather", 1)
	if got := home.Read(cursorConfig); !strings.Contains(got, home.CLI) {
		t.Errorf("the entry does not launch the link:\n%s", got)
	}
}
