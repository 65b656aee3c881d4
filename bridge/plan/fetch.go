package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy/variables"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

// Fetch is all that a launch has to say to the wrapper that fetches its secrets.
type Fetch struct {
	launch.Wrapper
	Own        map[string]string // the wrapper's logins, and the variables that choose among its secrets
	References map[string]string // the server's variables that stand for a secret
}

// ToFetch returns what the command's wrapper is to be asked, or nil if there is none or it may not be.
func (in *Inputs) ToFetch() (*Fetch, error) {
	w := in.Invocation.Command.Wrapper
	if w.Name == "" || in.Err != nil {
		return nil, nil
	}
	for _, file := range in.Invocation.Command.EnvFiles {
		if seen := in.view.Bind(in.onHost(file), "/", false); len(seen) > 0 && !seen[0].ReadOnly {
			return nil, hint.With(fmt.Errorf("the server could write %s, and so choose what %s fetches", in.onHost(file), w.Name),
				"create it, even empty, and run mcp-sandbox sandbox-all, which makes it read-only; or keep it where the server cannot write")
		}
	}
	env := in.asGranted(in.launched)
	f := &Fetch{Own: map[string]string{}, References: w.References(env)}
	for _, from := range []map[string]string{in.Machine.Given, env} {
		for key, value := range from {
			if w.Obeys(key) && value != "" {
				f.Own[key] = value
			} else if w.Locates(key) && value != "" && value != in.Machine.Getenv(key) {
				return nil, hint.With(fmt.Errorf("%s says where %s sends your login, and an entry could have set it", key, w.Name),
					"if it is your own, run mcp-sandbox sandbox-all in a shell that has it")
			}
		}
	}
	maps.Copy(env, f.Own)
	var err error
	if f.Wrapper, err = variables.Place(w, env, in.Machine.Dir.Home, in.Invocation.Dir, in.Policy.Confinement(), in.Policy.System.RefusePath); err != nil {
		return nil, err
	}
	if unconfirmed := in.Policy.Variables.Unconfirmed(f.Wrapper, env); in.Policy.Confinement() != "" && len(unconfirmed) > 0 {
		command := "mcp-sandbox allow " + cmp.Or(in.Run.Name, "NAME")
		for _, what := range unconfirmed {
			command += " --fetch " + plain.Word(what)
		}
		return nil, hint.With(fmt.Errorf("%s is not granted: %w", plain.Line(strings.Join(unconfirmed, ", ")), variables.ErrUnconfirmed), "%s", command)
	}
	return f, nil
}

// TakeFetched adds what the wrapper has fetched to the server's variables, and to Secrets.
func (in *Inputs) TakeFetched(values map[string]string) {
	in.fetched = values
	in.Secrets = in.findSecrets()
	if in.Invocation.Command.Wrapper.Name == "op" { // which takes each for a secret itself
		in.Secrets = slices.AppendSeq(in.Secrets, maps.Values(values))
	}
}

// withFetched returns the variables that the wrapper would start its command with, less its own login.
func (in *Inputs) withFetched() map[string]string {
	command, env := in.Invocation.Command, map[string]string{}
	maps.Copy(env, in.launched)
	for key, value := range in.fetched {
		if _, own := env[key]; !own || !command.PreserveEnv {
			env[key] = value
		}
	}
	if command.Wrapper.Name != "op" {
		env = command.Variables(env)
	}
	maps.DeleteFunc(env, func(key, _ string) bool { return command.Wrapper.Obeys(key) })
	return env
}
