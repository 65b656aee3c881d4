package files

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

var (
	codeName     = lazy.Regexp(`(?i)\.([cm]?[jt]s|[jt]sx|py[cz]?|rb|pl|php|jar|wasm|whl)$|^(pyvenv\.cfg|requirements.*\.txt)$`)
	settingsName = lazy.Regexp(`(?i)^\.|(^|[._-])(conf(ig)?|settings|prefs|secrets?|credentials?|tokens?|env)\.\w+$`)
)

// IsCode reports whether a file is a program or a part of one. Settings that are written as a script are not.
func IsCode(file string) bool {
	name := filepath.Base(file)
	if settingsName().MatchString(name) {
		return false
	}
	if codeName().MatchString(name) {
		return true
	}
	head := peek.Head(file, 4)
	return slices.ContainsFunc([]string{"#!", "\x7fELF", "MZ\x90", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, func(magic string) bool { return strings.HasPrefix(head, magic) })
}

// isCertificate reports whether a file holds certificates and no key, as a company's list of authorities does.
func isCertificate(file string) bool {
	if !slices.Contains([]string{".pem", ".crt", ".cer"}, strings.ToLower(filepath.Ext(file))) {
		return false
	}
	const largest = 4 << 20
	text := peek.Head(file, largest)
	certificates := strings.Count(text, "-----BEGIN CERTIFICATE-----")
	return len(text) < largest && certificates > 0 && certificates == strings.Count(text, "-----BEGIN ")
}

// CodeRoot returns the package or project around a program or a script, or else the file itself. A folder with one of
// the manifests comes first.
func (r *Rules) CodeRoot(file string, manifests ...string) string {
	file = Resolve(file)
	for _, name := range manifests {
		if root := Nearest(file, r.Home, name); root != "" {
			return root
		}
	}
	return cmp.Or(PackageRoot(file, r.Home), file)
}

// Nearest returns the first folder at or above path that holds name, or "". It stops short of the home folder.
func Nearest(path, home, name string) string {
	for dir := path; filepath.Dir(dir) != dir && !Within(home, dir); dir = filepath.Dir(dir) {
		if HoldsFile(dir, name) {
			return dir
		}
	}
	return ""
}

// PackageRoot returns the folder that a program needs around file: the outermost node_modules that holds it, or
// the nearest folder with a manifest. It is "" for a lone file, whose neighbours may be anything.
func PackageRoot(file, home string) string {
	var root string
	for dir := file; filepath.Dir(dir) != dir && !Within(home, dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == "node_modules" {
			root = dir
		}
		if root == "" && HoldsFile(dir, "package.json", "node_modules", "pyproject.toml", "requirements.txt", "pyvenv.cfg") {
			root = dir
		}
	}
	return root
}

// Interpreter returns what an interpreter of the host needs beside the system's files, to be shown read-only. That
// is its bin and lib folders if it has a prefix of its own, as under nvm, pyenv or Homebrew.
func (r *Rules) Interpreter(program string) ([]string, error) {
	if strings.HasPrefix(program, "/usr/") || strings.HasPrefix(program, "/nix/store/") {
		return nil, nil
	}
	if err := cmp.Or(r.Forbid(program), r.Sensitive(program)); err != nil {
		return nil, fmt.Errorf("%s cannot be run: %w", program, err)
	}
	prefix := filepath.Dir(filepath.Dir(program))
	folders := []string{"bin", "lib", "lib64", "include", "ssl"}
	if brew, _, ok := strings.Cut(program, "/Cellar/"); ok {
		prefix, folders = brew, []string{"Cellar", "lib", "opt", "bin"}
	}
	if filepath.Base(filepath.Dir(program)) != "bin" || Within(r.Home, prefix) || SamePath(prefix, filepath.Join(r.Home, ".local")) {
		folders = []string{"lib/node_modules/npm"}
	}
	paths := []string{program}
	for _, folder := range folders {
		path := filepath.Join(prefix, folder)
		if _, err := os.Stat(path); err == nil && Resolve(path) == path && cmp.Or(r.Forbid(path), r.Sensitive(path)) == nil {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// BrowserPlaces returns where browsers are installed outside the system's folders: Chrome, Edge, and the downloads of Playwright and Puppeteer.
func BrowserPlaces(home string) (installed []string, playwright, puppeteer string) {
	return []string{"/opt/google/chrome", "/opt/microsoft/msedge"}, filepath.Join(home, ".cache/ms-playwright"), filepath.Join(home, ".cache/puppeteer")
}
