//go:build unix

package browser

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/internal/atomicfile"
)

func folderWith(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		if err := atomicfile.Write(filepath.Join(dir, name, "file"), nil); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestALibraryIsFoundInEachLayout(t *testing.T) {
	for name, want := range map[string]bool{
		"node_modules/puppeteer-core": true, "venv/lib/python3.12/site-packages/playwright": true, ".venv/lib/python3.9/site-packages/selenium": true,
		"node_modules/express": false, "playwright": false,
	} {
		dir := folderWith(t, name)
		if Driven(dir) != want || strings.HasPrefix(name, "node_modules") && Driven(filepath.Join(dir, "node_modules")) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestOnlyTheBrowsersOfACacheAreShown(t *testing.T) {
	want := []string{".cache/ms-playwright/chromium-1200", ".cache/ms-playwright/chromium_headless_shell-1200", ".cache/puppeteer/chrome/linux-131.0"}
	home := folderWith(t, append([]string{".cache/ms-playwright/mcp-chromium-profile", ".cache/ms-playwright/chromium-profile", ".ssh"}, want...)...)
	if err := os.Symlink("../../.ssh", filepath.Join(home, ".cache/ms-playwright/chromium-1")); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, dir := range Folders(home) {
		if name, ok := strings.CutPrefix(dir, home+"/"); ok {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
