// Package owndata finds the data that a package keeps under its own name in the user's home folder.
//
// Anybody can publish a package under the name of another program's folder. So only a name that says much counts, and
// whatever looks like a credential is left for the user to grant, unless the package has had it already.
package owndata

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Found is a file or folder that is named after a package.
type Found struct {
	Name   string // from the home folder, with slashes
	Unsafe error  // why it must not be copied unasked
	Logins bool   // it may be copied only since Find was told that credentials may
}

var packageName = lazy.Regexp(`^(@[\w.-]+/)?(\w[\w.-]*)$`)

// split takes a package's name apart. It has no words if it is none.
func split(pkg string) (scoped bool, name string, words []string) {
	if m := packageName().FindStringSubmatch(pkg); m != nil {
		scoped, name = m[1] != "", m[2]
	}
	return scoped, name, strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '_' })
}

// OnlyAServers reports whether all that Find returns for a package is an MCP server's, or its publisher's.
func OnlyAServers(pkg string) bool {
	scoped, _, words := split(pkg)
	return scoped || slices.Contains(words, "mcp")
}

// MayName reports whether a package may well call its folder so: by its name, with or without "mcp" and "server", or by its scope
// if no more is left. That says too little for a copy.
func MayName(pkg, folder string) bool {
	_, name, words := split(pkg)
	short := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "mcp" || word == "server" }), "-")
	if scope, _, scoped := strings.Cut(pkg, "/"); scoped && short == "" {
		short = strings.TrimPrefix(scope, "@")
	}
	return name != "" && (folder == name || folder == short)
}

// Find returns what the user has under the name of a package. withLogins lets that hold credentials.
func Find(r *files.Rules, pkg string, withLogins bool) (found []Found) {
	// One word may be any tool's, and anybody can have a scope.
	scoped, name, words := split(pkg)
	const inFolders = " .config/* .config/*-nodejs .local/share/* .local/share/*-nodejs .local/state/* "
	var places string
	if scoped { // with its scope, a name is one publisher's
		places = strings.ReplaceAll(inFolders, "*", pkg)
	}
	onPath := func(dir string) bool { return files.HoldsFile(dir, name) }
	if len(words) > 1 && (slices.Contains(words, "mcp") || !scoped && !slices.ContainsFunc(r.PathFolders, onPath)) {
		places += strings.ReplaceAll(".* .*.json"+inFolders, "*", name)
	}
	for place := range strings.FieldsSeq(places) {
		onHost := filepath.Join(r.Home, place)
		if resolved := files.Resolve(onHost); peek.Exists(onHost) && r.Forbid(resolved) == nil {
			f := Found{Name: place, Unsafe: check(r, onHost, resolved, false)}
			if withLogins && f.Unsafe != nil && check(r, onHost, resolved, true) == nil {
				f.Unsafe, f.Logins = nil, true
			}
			found = append(found, f)
		}
	}
	return found
}

// A copy is compared with its original at each start.
const mostFiles, mostBytes = 1000, 32 << 20

var errSecret = errors.New("it is named after the server, but seems to hold credentials")

func check(r *files.Rules, onHost, resolved string, withLogins bool) error {
	if err := r.Sensitive(resolved); err != nil {
		return err
	}
	if Secret(filepath.Base(onHost), nil) {
		return errSecret
	}
	if resolved != onHost {
		return errors.New("it is named after the server, but leads elsewhere")
	}
	if !files.IsFolder(onHost) && filepath.Ext(onHost) != ".json" { // such as .bash_history
		return errors.New("it is named after the server, but single files like it are mostly a shell's")
	}
	var count, size int64
	return filepath.WalkDir(onHost, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := os.Lstat(file)
		if err != nil {
			return err
		}
		switch count, size = count+1, size+info.Size(); {
		case count > mostFiles || size > mostBytes || !info.Mode().IsRegular():
			return errors.New("it is named after the server, but is too much to copy")
		case !withLogins && Secret(filepath.ToSlash(file[len(onHost):]), []byte(peek.Head(file, mostBytes))):
			return errSecret
		}
		return nil
	})
}

var (
	secretName = lazy.Regexp(`(?i)token|secret|credential|passw|cookie|login|auth|wallet|key|(^|/)\.env|\.(gpg|age|pem|p12|pfx)$`)
	secretText = lazy.Regexp(`(?i)(token|secret|passw(or)?d|key|authorization|cookie)s?["']?\s*[:=]\s*["'{\[]*\s*[^\s"',}\]]{3}|PRIVATE KEY|://[^\s/:@]+:[^\s/@]+@|bearer \S{8}|eyJ[\w-]{8,}\.|\b(sk|gh[opsu]|xox[abp])[-_][\w-]{16}`)
)

// Secret reports whether a file seems to hold a credential. name is its path in what was found.
func Secret(name string, content []byte) bool {
	return secretName().MatchString(path.Clean(name)) || secretText().Match(content)
}
