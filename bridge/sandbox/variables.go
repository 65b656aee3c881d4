package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/joho/godotenv"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// planVariables adds the variables that the command itself sets or loads. Those that tell an installer where to
// log in are kept for the install, and are not the server's.
func (s *site) planVariables(p *plan, view *policy.View) error {
	var err error
	if p.env, err = s.variables(view); err != nil || s.entry.Shape.Kind == launch.Image {
		return err
	}
	s.installEnv = maps.Clone(p.env)
	if s.entry.Shape.Kind != launch.Host {
		maps.DeleteFunc(p.env, func(key, _ string) bool { return store.IsIndexVariable(key) })
	}
	return nil
}

func (r *Recipe) variables(view *policy.View) (map[string]string, error) {
	shape := r.entry.Shape
	env := map[string]string{}
	for _, file := range shape.EnvFiles {
		loaded, err := r.readEnvFile(view, file)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, loaded)
	}
	for key, value := range r.entry.Env {
		if _, loaded := env[key]; !loaded || !shape.Overload {
			env[key] = value
		}
	}
	if env = shape.Variables(env); shape.Docker == nil {
		return env, nil
	}
	// Each line of Docker's own kind of file is what -e takes, with no quoting.
	var all launch.Docker
	for _, file := range shape.Docker.EnvFiles {
		path, err := r.namedFile(view, file)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(peek.Head(path, 1<<20), "\ufeff")) {
			if line = strings.TrimRight(strings.TrimLeft(line, " \t"), "\r\n"); !strings.HasPrefix(line, "#") {
				all.Env = append(all.Env, line)
			}
		}
	}
	all.Env = append(all.Env, shape.Docker.Env...)
	return all.Variables(env), nil
}

// loadedSecrets returns the secrets among the variables that the command sets or loads.
func (r *Recipe) loadedSecrets() []string {
	if shape := r.entry.Shape; len(shape.Env)+len(shape.EnvFiles) == 0 && shape.Docker == nil {
		return nil
	}
	view, err := r.rules.View(r.Name, r.policy, r.entry)
	if err != nil {
		return nil // the start fails, and says why
	}
	env, _ := r.variables(view)
	return secret.Find(nil, env)
}

func (r *Recipe) readEnvFile(view *policy.View, file string) (map[string]string, error) {
	path, err := r.namedFile(view, file)
	if err != nil {
		return nil, err
	}
	loaded, err := godotenv.Parse(strings.NewReader(strings.TrimPrefix(peek.Head(path, 1<<20), "\ufeff")))
	if err != nil { // its text would quote the file
		return nil, hint.With(fmt.Errorf("%s is not lines of KEY=VALUE", path), "correct that file")
	}
	delete(loaded, "")
	for key, value := range loaded {
		if strings.HasPrefix(value, "encrypted:") {
			return nil, hint.With(fmt.Errorf("%s in %s is encrypted", key, path), "have dotenvx launch `mcp-sandbox run --env %s -- COMMAND`", key)
		}
	}
	return loaded, nil
}

// namedFile returns the real path of a file that the bridge reads for the server, who must have been granted it.
func (r *Recipe) namedFile(view *policy.View, file string) (string, error) {
	path := peek.Resolved(r.onHost(file))
	if _, err := os.Stat(path); err != nil {
		return "", hint.With(err, "create it, or correct its path in the entry")
	}
	if !view.Shows(path) || view.Hides(path) {
		return "", policy.Refusal{Flag: "--path", Value: path + ":ro", Why: errors.New("the command reads it, and the policy does not list it")}.Err(r.Name)
	}
	return path, nil
}
