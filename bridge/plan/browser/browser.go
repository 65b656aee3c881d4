// Package browser finds the browsers of this machine that a server can drive inside its sandbox.
package browser

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/peek"
)

// Script starts the Chromium that Variable names, or else that of the sandbox's image.
//
//go:embed start.sh
var Script string

// Variable is read by Script.
const Variable = "MCP_SANDBOX_BROWSER"

// Variables returns what makes the usual libraries start a Chromium that can run in a sandbox. script is where Script is.
func Variables(script string) map[string]string {
	return map[string]string{
		"CHROME_PATH": script, "PUPPETEER_EXECUTABLE_PATH": script,
		// Chromium reads these itself, however it is started. A sandbox has no display, and allows no new namespaces.
		"CHROME_EXTRA_FLAGS": "--headless --no-sandbox",
		// This is its ~/.config by another name, under which its own profile is not taken for a wish to have the user's.
		"CHROME_CONFIG_HOME": wire.HomeDir + "/.config",
	}
}

// Driven reports whether the packages in a folder, a package's or a store's, include a library that starts a browser.
func Driven(code string) bool {
	folders := []string{filepath.Join(code, "node_modules")}
	if filepath.Base(code) == "node_modules" {
		folders = []string{code}
	}
	for _, venv := range []string{"venv", ".venv"} {
		folders = append(folders, matches(code, venv+"/lib/python*/site-packages")...)
	}
	return slices.ContainsFunc(folders, func(dir string) bool {
		return files.HoldsFile(dir, "playwright", "playwright-core", "puppeteer", "puppeteer-core", "chrome-launcher", "selenium", "selenium-webdriver")
	})
}

// Folders returns those that hold a browser and nothing else, outside the system's. The profiles beside them are left out.
func Folders(home string) []string {
	folders, playwright, puppeteer := files.BrowserPlaces(home)
	for name := range strings.FieldsSeq("chromium chromium_headless_shell firefox webkit ffmpeg") {
		folders = append(folders, matches(playwright, name+"-[0-9]*")...)
	}
	folders = append(folders, matches(puppeteer, "*/linux-[0-9]*")...)
	// A link must not make a browser of some other folder.
	return slices.DeleteFunc(folders, func(dir string) bool {
		target, err := peek.Real(dir)
		return err != nil || filepath.Base(target) != filepath.Base(dir)
	})
}

// Chromium returns one that is among the system's programs or in one of folders, or "". A snap cannot run in a sandbox.
func Chromium(folders []string) string {
	for _, name := range []string{"/opt/google/chrome/chrome", "/usr/bin/chromium", "/usr/lib64/chromium-browser/chromium-browser", "/opt/microsoft/msedge/msedge"} {
		target, err := peek.Real(name)
		if err == nil && filepath.Base(target) != "snap" && (strings.HasPrefix(name, "/usr/") && strings.HasPrefix(target, "/usr/") || slices.Contains(folders, filepath.Dir(name))) {
			return name
		}
	}
	for _, dir := range folders {
		if found := matches(dir, "chrome-linux*/chrome"); len(found) > 0 {
			return found[0]
		}
	}
	return ""
}

// matches returns the paths below dir that match, the last by name first.
func matches(dir, pattern string) []string {
	paths := peek.Glob(dir, pattern)
	slices.Reverse(paths)
	return paths
}
