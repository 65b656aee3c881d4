package files

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// This file tells which paths are programs' settings and data. It goes by where they are, since no list of the programs
// that keep credentials could be whole. A "name" here is a path from a home folder, with slashes.

// moved is application data that is not where its name says, by a link or by a variable.
type moved struct{ name, resolved string }

// isDataName reports whether name is a dot-file, or is in a dot-folder, Library, AppData or snap, cloud drives aside.
// Windows keeps the user's registry in ntuser.dat.
func isDataName(name string) bool {
	top, rest, _ := strings.Cut(strings.ToLower(name), "/")
	second, _, _ := strings.Cut(rest, "/")
	if top == "library" {
		return second != "cloudstorage" && second != "mobile documents"
	}
	return strings.HasPrefix(top, ".") || top == "appdata" || top == "snap" || top == "_netrc" || strings.HasPrefix(top, "ntuser.")
}

func nameIn(dir, file string) string { return strings.Trim(filepath.ToSlash(file[len(dir):]), "/") }

// anyHome matches the home folder of any user, and the Windows one as WSL sees it.
var anyHome = lazy.Regexp(`(?i)^(?:(?:/var)?/home|(?:/mnt/[a-z]|[a-z]:)?/Users)/[^/]+`)

// otherHome returns the home folder that file is in, if that is not the user's own.
func (r *Rules) otherHome(file string) string {
	if Within(file, r.Home) {
		return ""
	}
	home := filepath.FromSlash(anyHome().FindString(filepath.ToSlash(file)))
	if filepath.Base(home) == "linuxbrew" {
		return ""
	}
	return home
}

// dataName returns the name under which a program keeps file, or "" if file is no application data.
func (r *Rules) dataName(file string) string {
	for _, home := range []string{r.Home, r.otherHome(file)} {
		if Within(file, home) && isDataName(nameIn(home, file)) {
			return nameIn(home, file)
		}
	}
	for _, m := range r.moved() {
		if Within(file, m.resolved) {
			return path.Join(m.name, nameIn(m.resolved, file))
		}
	}
	return ""
}

// AppData reports whether path is among a program's settings and data: a home's dot-files and dot-folders, Library,
// AppData and snap, and the places that those were moved to.
func (r *Rules) AppData(path string) bool { return r.dataName(path) != "" }

// ShallowAppData reports whether dir is a whole dot-folder, or the like, rather than one program's folder in it.
func (r *Rules) ShallowAppData(dir string) bool {
	name := r.dataName(dir)
	return name != "" && slices.Contains([]string{".", ".local"}, path.Dir(name))
}

// HoldsSettings reports whether dir is where a program keeps its settings, so that a manifest in it does not make all
// of it code.
func (r *Rules) HoldsSettings(dir string) bool {
	parents := []string{".config", "library/application support", "appdata/roaming", "appdata/local"}
	return r.ShallowAppData(dir) || slices.Contains(parents, strings.ToLower(path.Dir(r.dataName(dir)))) && !HoldsFile(dir, "pyvenv.cfg")
}

// refuseAppData says whose data file is, by that spelling or by what it leads to. Files that are the server's own pass,
// and so do programs and certificates.
func (r *Rules) refuseAppData(file, resolved string, mode fs.FileMode) error {
	const what = "a program's settings or data, and may hold credentials"
	switch name := r.dataName(resolved); {
	case name == "" && !r.AppData(file):
		return nil
	case mode.IsRegular() && (WithinAny(resolved, r.own) || IsCode(resolved) || isCertificate(resolved)):
		return nil
	case name != "" && !strings.HasSuffix(filepath.ToSlash(file), "/"+name):
		return fmt.Errorf("it is ~/%s, which is %s", name, what)
	}
	return fmt.Errorf("it is %s", what)
}

// refuseHolder says which application data is in dir, which is not itself any.
func (r *Rules) refuseHolder(dir string) error {
	if SamePath(dir, r.otherHome(dir)) && HoldsFile(dir, ".config", ".profile", ".ssh", "AppData", "Library/Keychains") {
		return errors.New("it is a whole home folder, with its credentials")
	}
	for _, m := range r.moved() {
		if Within(m.resolved, dir) && !SamePath(m.resolved, dir) {
			return fmt.Errorf("it holds ~/%s, which may hold credentials", m.name)
		}
	}
	return nil
}

// findMoved looks for application data that variables have moved, or that is linked from elsewhere, as the managers of
// dot-files do. recorded are the variables of the user's shell, which this process may lack.
func findMoved(home string, recorded map[string]string) (found []moved) {
	add := func(name, file string) {
		resolved := Resolve(file)
		info, err := os.Stat(resolved)
		inHome := Within(resolved, home)
		if err == nil && !Within(home, resolved) && (inHome && !isDataName(nameIn(home, resolved)) || !inHome && !IsSystem(resolved, info.Mode())) {
			found = append(found, moved{name, resolved})
		}
	}
	appData := []string{"AppData", "AppData/Roaming", "AppData/Local"}
	var search func(name, dir string)
	search = func(name, dir string) {
		entries, _ := os.ReadDir(dir)
		// Below the folders that list programs, links mostly lead to the user's own work. Private files are the exception.
		listsPrograms := slices.Contains([]string{"", ".config", ".local", ".local/share", ".local/state"}, name) || slices.Contains(appData, name)
		for _, entry := range entries {
			child, file := path.Join(name, entry.Name()), filepath.Join(dir, entry.Name())
			link := peek.IsLink(file, entry.Type())
			if link && isDataName(child) && (listsPrograms || isPrivateFile(file)) {
				add(child, file)
			}
			if (link || entry.IsDir()) && (strings.HasPrefix(child, ".") && slices.Contains([]string{"", ".config", ".local"}, name) || slices.Contains(appData, child)) {
				search(child, file)
			}
		}
	}
	search("", home)
	for _, v := range [][2]string{
		{"XDG_CONFIG_HOME", ".config"}, {"XDG_DATA_HOME", ".local/share"}, {"XDG_STATE_HOME", ".local/state"}, {"XDG_CACHE_HOME", ".cache"},
		{"APPDATA", "AppData/Roaming"}, {"LOCALAPPDATA", "AppData/Local"}, {"GNUPGHOME", ".gnupg"}, {"PASSWORD_STORE_DIR", ".password-store"},
		{"DOCKER_CONFIG", ".docker"}, {"CLOUDSDK_CONFIG", ".config/gcloud"}, {"AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"}, {"NETRC", ".netrc"},
	} {
		if dir := filepath.Clean(cmp.Or(os.Getenv(v[0]), recorded[v[0]])); filepath.IsAbs(dir) && !Within(home, Resolve(dir)) && !SamePath(dir, filepath.Join(home, v[1])) {
			add(v[1], dir)
			search(v[1], dir)
		}
	}
	return found
}

func isPrivateFile(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o177 == 0
}
