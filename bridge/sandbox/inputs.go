package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
)

// inputs is what a start takes from the user's files. It is read once, so that the values which are masked, those
// that key the kept answers and those that the server gets are the same.
type inputs struct {
	view      *policy.View      // the policy's shares, checked; planning adds the server's code
	shares    []policy.Mount    // view's mounts without that code; only for a server that may start asleep
	variables map[string]string // the entry's, with those that the command sets or loads
	err       error             // why no local sandbox can start; the rest is then empty
}

func (r *Recipe) readInputs() inputs {
	view, err := r.rules.View(r.Name, r.policy, r.entry)
	if err != nil {
		return inputs{err: err}
	}
	variables, err := r.readVariables(view)
	if err != nil {
		return inputs{err: err}
	}
	in := inputs{view: view, variables: variables}
	if r.maySleep() {
		in.shares = view.Mounts()
	}
	return in
}

// serverVariables leaves out the variables that tell our installer where to log in, which are not the server's.
func (r *Recipe) serverVariables() map[string]string {
	env := maps.Clone(r.inputs.variables)
	if kind := r.entry.Shape.Kind; kind != launch.Host && kind != launch.Image {
		maps.DeleteFunc(env, func(key, _ string) bool { return store.IsIndexVariable(key) })
	}
	return env
}

// findSecrets returns the values to keep out of logs, whether the entry gives them or its command sets or loads them.
func (r *Recipe) findSecrets() []string {
	found := append(secret.Find(r.run.Command, r.entry.Env), r.routedValues(r.entry.Env)...)
	if all := r.inputs.variables; !maps.Equal(all, r.entry.Env) {
		found = slices.Concat(found, secret.Find(nil, all), r.routedValues(all))
	}
	return found
}

// routedValues returns the values that the policy calls secrets, whatever their names look like.
func (r *Recipe) routedValues(env map[string]string) (values []string) {
	kept, _ := secret.Keep(r.policy.Secrets, r.entry.Shape.Args, env)
	for _, k := range kept {
		values = append(values, k.Real)
	}
	for _, route := range r.policy.Secrets {
		values = append(values, route.Value(r.entry.Shape.Args, env))
	}
	return values
}

func (r *Recipe) readVariables(view *policy.View) (map[string]string, error) {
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
