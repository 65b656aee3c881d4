package monitor

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
)

// What runtimes and common libraries look for or write in passing, and do without.
const (
	noiseWrites   = `__pycache__ .git/index.lock`
	noiseAnywhere = `node_modules .DS_Store ` + noiseWrites
	noiseInHome   = `
		.cache .local/bin .local/lib .local/state/*history* Library/Caches
		.npm .npmrc .node_* .nvm .volta .yarn* .pnpm* .bun .bunfig.toml .deno .asdf .tool-versions .config/configstore/update-notifier-*
		.python* .pyenv .pydistutils.cfg .pip .config/pip .config/uv .local/share/uv .config/matplotlib .matplotlib
		.cargo .rustup .config/go go/pkg .gem .java .dotnet .net .nuget .hotspotrc
		.git .gitconfig .gitignore* .gitattributes .config/git .netrc _netrc .curlrc .config/curlrc .wgetrc .wget-hsts .mime.types
		.profile .bash* .zsh* .zprofile .inputrc .editrc .terminfo .Xauthority .ICEauthority .pki .rnd .config/*/Crash?Reports
		.fonts* .config/fontconfig .local/share/fonts .local/share/mime .local/share/applications .config/mimeapps.list .config/user-dirs.*`
	// A server that has its own of these among programs' data does not miss the user's.
	noiseIfOwn = `*.log log logs *-logs cache`
	// These are looked for in each folder above a server's code and its working directory.
	noiseAbove = `package.json tsconfig*.json jsconfig.json deno.json* bunfig.toml pnpm-workspace.yaml pyproject.toml uv.toml pyvenv.cfg setup.cfg
		go.mod go.work .git HEAD .gitignore .ignore .rgignore .editorconfig .npmrc .browserslistrc browserslist .python-version .tool-versions`
)

var (
	passingWrites = patterns(glob.Anywhere, noiseWrites)
	anywhere      = patterns(glob.Anywhere, noiseAnywhere)
	inHome        = patterns("", noiseInHome)
	ifOwn         = patterns(glob.Anywhere, noiseIfOwn)
	above         = patterns("", noiseAbove)
)

func patterns(prefix, list string) func() glob.Set {
	return sync.OnceValue(func() glob.Set { return glob.New(strings.Fields(strings.ReplaceAll(" "+list, " ", " "+prefix))...) })
}

// isNoise reports whether a server most likely has no need of a path that it has tried.
func (m *Monitor) isNoise(path string) bool {
	home, dir := m.Rules.Home, filepath.Dir(path)
	switch {
	case anywhere().Covers(filepath.ToSlash(path)), m.Rules.ListsPrograms(path), files.SamePath(path, home):
		return true
	case dir == "/" && strings.HasPrefix(path, "/."): // a mark of the system's, such as /.dockerenv
		return true
	case files.Within(path, home) && inHome().Covers(filepath.ToSlash(path[len(home):])):
		return true
	case slices.Contains(m.lookups.programs, dir), slices.Contains(m.lookups.programs, path):
		return true
	}
	isAbove := func(folder string) bool {
		return slices.ContainsFunc(m.lookups.starts, func(start string) bool { return files.Within(filepath.Dir(start), folder) })
	}
	return isAbove(path) || above().Covers(filepath.Base(path)) && (files.SamePath(dir, home) || isAbove(dir))
}

// makesItsOwn reports whether a server has only made a folder, a log or a cache in its private home, where the user has one too.
// Whatever else it looks for in such a folder is reported by itself.
func (m *Monitor) makesItsOwn(path string, r wire.Refusal) bool {
	if !r.Writes && !r.Found || !files.Within(path, m.Rules.Home) || !m.Rules.AppData(path) {
		return false
	}
	// A cache such as ~/.aws/sso/cache is a login.
	return r.Writes && files.IsFolder(path) || ifOwn().Covers(filepath.ToSlash(path[len(m.Rules.Home):])) && m.Rules.Sensitive(path) == nil
}
