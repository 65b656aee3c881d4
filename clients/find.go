package clients

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"mcp-sandbox/clients/document"
	"mcp-sandbox/internal/peek"
)

// Found is the result of a search.
type Found struct {
	// Files are the configs that exist. A file comes after those that its entries are merged over.
	Files []*File
	// Looked are the paths at which a config that can be rewritten was looked for.
	Looked []string
	// WatchFiles are the files, existing or not, whose change can alter the result.
	WatchFiles []string
	// WatchDirs are the folders, existing or not, in which a new or removed name can alter the result.
	WatchDirs []string
}

// Find reads the configs of the given clients. A file that cannot be read has Err set, and stops no other.
func Find(s System, clients []*Client) Found {
	f := newFinder(s)
	for _, c := range clients {
		f.client(c, nil)
	}
	return f.result()
}

type finder struct {
	System
	Found
	seen   map[string]bool     // real paths, so that a file linked from two places is edited once
	opened map[string][]string // the folders of each editor
	// pluginErrs has, by the config of their overrides, why not all of a client's plugins are known.
	pluginErrs map[string]error
}

func newFinder(s System) *finder {
	return &finder{System: s, seen: map[string]bool{}, opened: map[string][]string{}, pluginErrs: map[string]error{}}
}

// client reads one client's files. extra, if not nil, is a file that the user named.
func (f *finder) client(c *Client, extra *Source) {
	var files []*File
	add := func(source Source) {
		f.Looked = append(f.Looked, source.Path)
		if d := f.draft(source.Path); d != nil && d.Client.ID != c.ID {
			return // two clients read the file, and the draft is in the other's form
		}
		if f.exists(source.Path) && f.first(source.Path) {
			if file := f.read(source); !file.unrelated() {
				files = append(files, file)
			}
		}
	}
	for _, p := range c.userFiles(f.System) {
		for _, path := range p.paths(f.listed) {
			add(Source{Client: c, Path: path, Scope: User})
		}
	}
	user := slices.Clip(files)
	for _, source := range f.inProjects(c, user) {
		add(source)
	}
	for _, path := range f.Configs[c.ID] {
		add(c.source(f.System, path, remembered))
	}
	for _, d := range f.Drafts {
		if d.Client.ID == c.ID {
			add(d.Source)
		}
	}
	for _, source := range f.overridden(files) {
		add(source)
	}
	hideSwitches(files)
	if c.beyond != nil {
		files = append(files, c.beyond(f, c, user)...)
	}
	if extra != nil && !slices.ContainsFunc(files, func(file *File) bool { return sameFile(file.Path, extra.Path) }) {
		f.WatchFiles = append(f.WatchFiles, extra.Path)
		files = append(files, f.read(*extra))
	}
	if c.layer != nil {
		c.layer(f, files)
	}
	f.placeOverrides(c, files)
	f.pairOverrides(files)
	f.Files = append(f.Files, files...)
}

// inProjects returns where the client would have a config in each project that is known.
func (f *finder) inProjects(c *Client, user []*File) (sources []Source) {
	dirs := f.Projects
	if c.projects != nil {
		dirs = slices.Concat(c.projects(f, user), dirs)
	}
	for _, dir := range dirs {
		if dir = filepath.Clean(dir); !filepath.IsAbs(dir) {
			continue
		}
		// Names come and go in a project's own folder too often for it to be watched.
		listed := func(folder string) {
			if folder != dir {
				f.listed(folder)
			}
		}
		for _, p := range below([]string{dir}, c.projectFiles...) {
			for _, path := range p.paths(listed) {
				sources = append(sources, c.inProject(f.System, path, dir))
			}
		}
	}
	return sources
}

func (f *finder) result() Found {
	for _, list := range []*[]string{&f.Looked, &f.WatchFiles, &f.WatchDirs} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return f.Found
}

func (f *finder) listed(dir string) { f.WatchDirs = append(f.WatchDirs, dir) }

// exists is also true of a path that cannot be examined, so that reading it reports why.
func (f *finder) exists(path string) bool {
	f.WatchFiles = append(f.WatchFiles, path)
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) || f.draft(path) != nil
}

// first reports whether the search meets this file for the first time, by any path.
func (f *finder) first(path string) bool {
	path = peek.Resolved(path)
	seen := f.seen[path]
	f.seen[path] = true
	return !seen
}

// existing returns the files that match.
func (f *finder) existing(places ...place) (paths []string) {
	for _, p := range places {
		paths = append(paths, slices.DeleteFunc(p.paths(f.listed), func(path string) bool { return !f.exists(path) })...)
	}
	return paths
}

// consult reads a file of a client's own state. One that is missing or broken says nothing.
func (f *finder) consult(path string, syntax document.Syntax) *document.Value {
	f.WatchFiles = append(f.WatchFiles, path)
	return glance(path, syntax)
}

// glance is consult for a file that does not change, and so is not watched.
func glance(path string, syntax document.Syntax) *document.Value {
	file := &File{Source: Source{Path: path}}
	file.load(syntax)
	return file.root()
}

func sameFile(a, b string) bool { return a == b || peek.Resolved(a) == peek.Resolved(b) }
