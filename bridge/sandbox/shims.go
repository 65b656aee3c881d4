package sandbox

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A version manager's shim could not work in a sandbox, and asking the manager would run it on the host with a
// project's settings. So the program behind a shim is found from the manager's folders.

// unshim returns the program that path stands for in dir, or path itself if it is no shim. version overrides what
// the manager's files say.
func (m *machine) unshim(path, dir, version string) string {
	folder, name := filepath.Split(path)
	root := filepath.Dir(filepath.Clean(folder))
	var patterns []string
	switch {
	case filepath.Base(folder) == "shims": // pyenv and nodenv; asdf and mise
		patterns = []string{"versions/*/bin", "installs/*/*/bin", "installs/*/*", "installs/*/*/uv-*"}
	case exists(filepath.Join(root, "tools", "image")): // Volta
		patterns = []string{"tools/image/node/*/bin", "tools/image/packages/*/bin", "tools/image/packages/@*/*/bin"}
	default:
		return path
	}
	if version == "" {
		version = m.chosenVersion(root, dir, runtimeOf(name))
	}
	if version != "system" {
		if found := newest(name, version, root, patterns...); found != "" {
			return found
		}
	}
	// Like the shim, fall back on the next program of that name.
	others := slices.DeleteFunc(m.programFolders(), func(f string) bool { return filepath.Base(f) == "shims" || f == filepath.Clean(folder) })
	return findProgram(name, others)
}

// runtimeOf returns the runtime whose versions hold a program.
func runtimeOf(program string) string {
	if strings.HasPrefix(program, "python") {
		return "python"
	}
	return program
}

// chosenVersion reads the version of a runtime that a manager would take in dir, or "".
func (m *machine) chosenVersion(root, dir, runtime string) string {
	listed := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(runtime) + `(?:js)?[ \t]+(?:=[ \t\["']*)?v?(\d[\w.-]*|system)`)
	alone := regexp.MustCompile(`^v?(\S+)`)
	volta := regexp.MustCompile(`"(?:volta|node)"\s*:\s*\{[^}]*?"(?:` + regexp.QuoteMeta(runtime) + `|runtime)"\s*:\s*"([\d.]+)`)
	type file struct {
		path    string
		pattern *regexp.Regexp
	}
	var files []file
	for dir = cmp.Or(dir, m.dir.Home); filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		for _, f := range []file{{"mise.toml", listed}, {".mise.toml", listed}, {".tool-versions", listed}, {"." + runtime + "-version", alone}, {"package.json", volta}} {
			files = append(files, file{filepath.Join(dir, f.path), f.pattern})
		}
	}
	files = append(files, file{filepath.Join(root, "version"), alone}, file{filepath.Join(root, "tools", "user", "platform.json"), volta},
		file{filepath.Join(m.dir.Home, ".config", "mise", "config.toml"), listed}, file{filepath.Join(m.dir.Home, ".tool-versions"), listed})
	for _, f := range files {
		if found := f.pattern.FindStringSubmatch(head(f.path, 64<<10)); found != nil {
			return found[1]
		}
	}
	return ""
}

var digits = regexp.MustCompile(`\d+`)

// newest returns the program in the folders under root that match a pattern: from the newest of those that have
// the version in their path, or failing that from the newest of all.
func newest(name, version, root string, patterns ...string) string {
	var found []string
	for _, pattern := range patterns {
		folders, _ := fs.Glob(os.DirFS(root), pattern)
		for _, folder := range folders {
			if findProgram(name, []string{filepath.Join(root, folder)}) != "" {
				found = append(found, folder)
			}
		}
	}
	numbers := func(folder string) (list []int) {
		for _, text := range digits.FindAllString(folder, -1) {
			n, _ := strconv.Atoi(text)
			list = append(list, n)
		}
		return list
	}
	slices.SortStableFunc(found, func(a, b string) int { return slices.Compare(numbers(b), numbers(a)) })
	if len(found) == 0 {
		return ""
	}
	return filepath.Join(root, found[max(0, slices.IndexFunc(found, func(folder string) bool { return hasVersion(folder, version) }))], name)
}

// hasVersion reports whether an element of path is that version or a release of it: 3.1 is not 3.12.
func hasVersion(path, version string) bool {
	return version != "" && regexp.MustCompile(`(^|/|/v|^v|cpython-)`+regexp.QuoteMeta(version)+`([./+-]|$)`).MatchString(path)
}

// head returns the start of a plain file, or "".
func head(path string, size int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, size))
	return string(text)
}

// programFolders is where the user's own programs are. The folders seen at migration come first, so that every
// client gets the same runtime, and with it the same store.
func (m *machine) programFolders() []string {
	home := m.dir.Home
	return slices.Concat(m.settings.PathFolders, m.pathFolders(),
		[]string{filepath.Join(home, ".local", "bin"), filepath.Join(home, ".cargo", "bin")}, filepath.SplitList(systemPath))
}

// ownProgram finds one of the user's own programs, as the file that it really is. It is "" if there is none.
func (m *machine) ownProgram(name, version string) string {
	path, err := filepath.EvalSymlinks(m.unshim(findProgram(name, m.programFolders()), "", version))
	if err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
}
