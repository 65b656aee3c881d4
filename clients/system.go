package clients

import (
	"cmp"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"mcp-sandbox/clients/where"
)

// System is what decides where configs are. It is data, so that each system's layout can be tested on any other.
type System struct {
	OS   string // as runtime.GOOS
	Home string
	// Getenv is nil only within File.Foresee, where no variable's value is known.
	Getenv func(string) string
	// Root is put before machine-wide paths such as /etc. It is empty outside tests.
	Root string
	// Projects are folders to look in besides those that the clients remember.
	Projects []string
	// Configs are files to read besides those that a search finds, by client id.
	Configs map[string][]string
	// ProjectOf has the project that each of those was found to belong to, or "" if it was the user's own.
	ProjectOf map[string]string
	// Drafts are read in place of what is on disk, so that a change can be judged before it is made.
	Drafts []Draft
}

// Draft is content that a config does not have. The file need not exist.
type Draft struct {
	Source
	Raw []byte
}

// draft returns what stands for a file's own content, or nil.
func (s System) draft(path string) *Draft {
	for _, d := range s.Drafts {
		if sameFile(d.Path, path) {
			return &d
		}
	}
	return nil
}

// Host returns this machine, for the user whose home folder is home.
func Host(home string) System { return System{OS: runtime.GOOS, Home: home, Getenv: os.Getenv} }

// From returns s with the project around dir added: dir, and the folders up to its repository's root.
func (s System) From(dir string) System {
	// With HOME pointing elsewhere, the account's own configs must not be taken for a project's.
	var accountHome string
	if account, err := user.Current(); err == nil {
		accountHome = account.HomeDir
	}
	var chain []string
	for at := dir; at != accountHome && at != s.Home && at != filepath.Dir(at); at = filepath.Dir(at) {
		chain = append(chain, at)
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			s.Projects = chain
			return s
		}
	}
	s.Projects = chain[:min(1, len(chain))]
	return s
}

// appData returns the folders in which desktop programs may keep their settings.
func (s System) appData() []string {
	switch s.OS {
	case "darwin":
		return []string{filepath.Join(s.Home, "Library", "Application Support")}
	case "windows":
		return []string{cmp.Or(s.Getenv("APPDATA"), filepath.Join(s.Home, "AppData", "Roaming"))}
	}
	return s.dotConfig()
}

func (s System) localAppData() string {
	return cmp.Or(s.Getenv("LOCALAPPDATA"), filepath.Join(s.Home, "AppData", "Local"))
}

func (s System) programData() string {
	return filepath.Join(s.Root, cmp.Or(s.Getenv("ProgramData"), `C:\ProgramData`))
}

// dotConfig is appData for programs that use ~/.config on macOS too.
func (s System) dotConfig() []string {
	if s.OS == "windows" {
		return s.appData()
	}
	return s.withOverride("XDG_CONFIG_HOME", filepath.Join(s.Home, ".config"))
}

// withOverride returns the folder that a variable names, then the usual one. Both count, since a client started
// from the desktop does not see the variables of the user's shell.
func (s System) withOverride(variable, usual string) []string {
	if dir := s.Getenv(variable); dir != "" {
		if dir, err := filepath.Abs(dir); err == nil && dir != usual {
			return []string{dir, usual}
		}
	}
	return []string{usual}
}

func (s System) expandTilde(path string) string { return where.ExpandTilde(s.Home, path) }

// holdsHome reports whether dir is the home folder, above it, or the root of another drive.
func (s System) holdsHome(dir string) bool {
	return where.Within(s.Home, dir) || filepath.Dir(dir) == dir || sameFile(dir, s.Home)
}

// place is a slash-separated pattern below a folder. The folder is literal: a home's name may hold brackets.
type place struct{ dir, pattern string }

// at returns the user files that some patterns stand for. Each begins with a folder: ~, $VARIABLE, or a name in folders.
func at(patterns ...string) func(System) []place {
	return func(s System) (places []place) {
		for _, pattern := range patterns {
			switch top, rest, _ := strings.Cut(pattern, "/"); top {
			case "<editors>":
				places = append(places, s.inEditors(editors(), rest)...)
			default:
				places = append(places, below(s.folders(top), rest)...)
			}
		}
		return places
	}
}

func (s System) folders(name string) []string {
	switch name {
	case "~":
		return []string{s.Home}
	case "<config>":
		return s.dotConfig()
	case "<windows>":
		if s.OS != "windows" {
			return nil
		}
		return s.appData()
	case "<xdg>": // on Windows too
		return s.withOverride("XDG_CONFIG_HOME", filepath.Join(s.Home, ".config"))
	}
	if path := s.expandTilde(s.Getenv(strings.TrimPrefix(name, "$"))); filepath.IsAbs(path) {
		return []string{path}
	}
	return nil
}

// below returns each pattern below each folder.
func below(dirs []string, patterns ...string) (places []place) {
	for _, dir := range dirs {
		for _, pattern := range patterns {
			places = append(places, place{dir, pattern})
		}
	}
	return places
}

// paths returns the matches. A part without a star is taken whether it exists or not. listed is told of each
// folder whose listing mattered.
func (p place) paths(listed func(dir string)) []string {
	paths := []string{p.dir}
	for part := range strings.SplitSeq(p.pattern, "/") {
		var next []string
		for _, dir := range paths {
			if !strings.Contains(part, "*") {
				next = append(next, filepath.Join(dir, part))
				continue
			}
			if info, err := os.Stat(dir); err == nil && !info.IsDir() {
				continue
			}
			listed(dir)
			children, _ := os.ReadDir(dir)
			for _, child := range children {
				if ok, _ := path.Match(part, child.Name()); ok {
					next = append(next, filepath.Join(dir, child.Name()))
				}
			}
		}
		paths = next
	}
	return paths
}
