package variables

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// Place returns a wrapper as it is run for an entry that starts in dir, with the folder to run it in. A folder can choose
// secrets too, so a project's entry gets none outside its project. refuse judges each file or folder that is to choose.
func Place(w launch.Wrapper, env map[string]string, home, dir, project string, refuse func(path string) error) (launch.Wrapper, error) {
	dir = cmp.Or(files.Absolute(w.Dir, home, dir), dir, home)
	if project != "" && !files.Within(files.Resolve(dir), files.Resolve(project)) {
		dir = project
	}
	if w.Dir = home; w.Name == "doppler" { // the user's own settings say which folder has which secrets
		w.Dir = dir
		if why := refuse(dir); why != nil {
			return w, fmt.Errorf("doppler's folder %s: %w", dir, why)
		}
	}
	if w.Name != "infisical" {
		return w, nil
	}
	return withInfisicalFile(w, env, home, dir, refuse)
}

// withInfisicalFile turns the folder's .infisical.json into options, so that a yes covers what it chooses, and it chooses
// no more than that.
func withInfisicalFile(w launch.Wrapper, env map[string]string, home, dir string, refuse func(path string) error) (launch.Wrapper, error) {
	const name = ".infisical.json"
	find := func(option string) int {
		return slices.IndexFunc(w.Options, func(o string) bool { return strings.HasPrefix(o, option+"=") })
	}
	path := filepath.Join(cmp.Or(files.Nearest(dir, home, name), dir), name)
	w.Options = slices.Clone(w.Options)
	for i := find("--project-config-dir"); i >= 0; i = find("--project-config-dir") {
		_, named, _ := strings.Cut(w.Options[i], "=")
		path, w.Options = filepath.Join(cmp.Or(files.Absolute(named, home, dir), filepath.Join(dir, named)), name), slices.Delete(w.Options, i, i+1)
	}
	if why := refuse(path); why != nil && peek.Exists(path) {
		return w, fmt.Errorf("%s: %w", path, why)
	}
	var file struct {
		WorkspaceID, DefaultEnvironment string
		GitBranchToEnvironmentMapping   map[string]string
	}
	if peek.Exists(path) && json.Unmarshal([]byte(peek.Head(path, 1<<20)), &file) != nil {
		return w, hint.With(fmt.Errorf("%s cannot be read", path), "correct that file")
	}
	if find("--env") < 0 && len(file.GitBranchToEnvironmentMapping) > 0 {
		return w, hint.With(fmt.Errorf("%s chooses an environment by git's branch, which is not supported", path), "give infisical --env in the entry")
	}
	if find("--projectId") < 0 && env["INFISICAL_PROJECT_ID"] == "" && file.WorkspaceID != "" {
		w.Options = append(w.Options, "--projectId="+file.WorkspaceID)
	}
	if find("--env") < 0 && file.DefaultEnvironment != "" {
		w.Options = append(w.Options, "--env="+file.DefaultEnvironment)
	}
	return w, nil
}

// ErrUnconfirmed is why a fetch is refused.
var ErrUnconfirmed = errors.New("a project's or a plugin's entry fetches secrets with your login only after your yes")

// Unconfirmed returns what a project's entry has its wrapper fetch, and the user has not said yes to.
func (g Grants) Unconfirmed(w launch.Wrapper, env map[string]string) []string {
	return slices.DeleteFunc(w.Fetches(env), func(f string) bool { return slices.Contains(g.Fetch, f) })
}
