package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Inputs is what a start takes from the user's files. They are read once, so that the values which are masked, those
// that key the cached answers and those that the server gets are the same. They serve one start, which should follow
// at once.
type Inputs struct {
	policy.Admitted
	Machine *machine.Machine
	Secrets []string // values to keep out of all that is written down
	Trial   bool     // no client is there
	ImageID string   // of an entry's own image, once the engine has been asked
	Err     error    // why it cannot start on a backend with shares

	view      *policy.View      // the policy's shares, checked; planning adds the server's code
	shares    []policy.Mount    // view's mounts without that code; only for a server that may start asleep
	launched  map[string]string // the entry's variables, with those that the command sets or loads
	docker    launch.Docker     // what hands them to a container
	variables map[string]string // those of them that are handed on
	fetched   map[string]string // by the command's wrapper
}

// Read checks a launch's shares, and reads the files of variables that its command names.
func Read(m *machine.Machine, admitted policy.Admitted) *Inputs {
	in := &Inputs{Admitted: admitted, Machine: m}
	in.Invocation = in.Policy.Reading(in.Invocation, in.Rules.Home)
	if in.view, in.Err = policy.NewView(in.Rules, in.Run.Name, in.Policy, in.Invocation); in.Err == nil {
		in.launched, in.Err = in.readVariables()
		in.variables = in.handedOn(in.launched)
	}
	if in.Err == nil && in.maySleep() {
		in.shares = in.view.Mounts()
	}
	in.Secrets = in.findSecrets()
	return in
}

// Visible returns what the server sees of the user's files. Call it before Begin, which adds the server's own code.
func (in *Inputs) Visible() *policy.VisiblePaths { return in.view.VisiblePaths() }

// Project returns the open project, if the server gets it.
func (in *Inputs) Project() string {
	if in.view == nil {
		return ""
	}
	return in.view.Project()
}

func (in *Inputs) hostPrograms() bool { return in.Policy.Traits().HostPrograms }

// findSecrets returns the values to keep out of logs, whether the entry gives them or its command sets or loads them.
func (in *Inputs) findSecrets() []string {
	found := slices.Concat(secret.Find(in.Run.Command, in.Invocation.Env), in.routedValues(in.Invocation.Env), in.Invocation.Plugin.Secrets,
		secret.Marked(in.Policy.Masked, in.Run.Command, in.Invocation.Env))
	for _, all := range []map[string]string{in.variables, in.serverVariables()} {
		if !maps.Equal(all, in.Invocation.Env) {
			found = slices.Concat(found, secret.Find(nil, all), in.routedValues(all))
		}
	}
	return found
}

// routedValues returns the values that the policy calls secrets, whatever their names look like.
func (in *Inputs) routedValues(env map[string]string) (values []string) {
	kept, _ := secret.Keep(in.Policy.Secrets, in.Invocation.Command.Args, env)
	for _, k := range kept {
		values = append(values, k.Real)
	}
	for _, route := range in.Policy.Secrets {
		values = append(values, route.Value(in.Invocation.Command.Args, env))
	}
	return values
}

func (in *Inputs) readVariables() (map[string]string, error) {
	command := in.Invocation.Command
	env := map[string]string{}
	for _, file := range command.EnvFiles {
		if command.EnvStyle.Optional && !peek.Exists(in.onHost(file)) {
			continue
		}
		loaded, err := in.readEnvFile(file)
		if err != nil {
			return nil, err
		}
		maps.Copy(env, loaded)
	}
	loaded := maps.Clone(env)
	for key, value := range in.Invocation.Env {
		if _, set := env[key]; !set || !command.Overload {
			env[key] = value
			delete(loaded, key)
		}
	}
	if command.EnvStyle.Expand && !command.EnvStyle.Literal {
		in.expand(env, loaded)
	}
	if env = command.Variables(env); command.Docker == nil {
		return env, nil
	}
	// Each line of Docker's own kind of file is what -e takes, with no quoting.
	all := &in.docker
	for _, file := range command.Docker.EnvFiles {
		path, err := in.namedFile(file)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.TrimPrefix(peek.Head(path, 1<<20), "\ufeff")) {
			if line = strings.TrimRight(strings.TrimLeft(line, " \t"), "\r\n"); !strings.HasPrefix(line, "#") {
				all.Env = append(all.Env, line)
			}
		}
	}
	all.Env = append(all.Env, command.Docker.Env...)
	return env, nil
}

// expand replaces the references to other variables in those of env that were loaded from files.
func (in *Inputs) expand(env, loaded map[string]string) {
	budget := 1 << 22 // references to references could take for ever, or all memory
	var valueOf func(key string) string
	valueOf = func(key string) string {
		if raw, pending := loaded[key]; pending {
			delete(loaded, key)
			env[key] = in.Invocation.Env[key] // what a reference to itself means
			env[key] = launch.Expand(raw, valueOf)
		}
		if budget -= len(env[key]); budget < 0 {
			return ""
		}
		if key == "HOME" {
			return cmp.Or(env[key], in.Machine.Dir.Home)
		}
		return env[key]
	}
	for _, key := range slices.Sorted(maps.Keys(loaded)) {
		valueOf(key)
	}
}

// godotenv would replace a reference from its own file alone, so it is shown these, of Unicode's private use, for \$ and $.
const hiddenEscape, hiddenDollar = "\uf8f0", "\uf8f1"

var singleQuoted = lazy.Regexp(`(?m)^[^=\n#]+=[ \t]*'[^']*'`)

func (in *Inputs) readEnvFile(file string) (map[string]string, error) {
	path, err := in.namedFile(file)
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(peek.Head(path, 1<<20), "\ufeff")
	if in.Invocation.Command.Wrapper.Name == "op" { // which, unlike dotenv, replaces nothing in single quotes
		text = singleQuoted().ReplaceAllStringFunc(text, strings.NewReplacer("$", hiddenEscape).Replace)
	}
	if style := in.Invocation.Command.EnvStyle; style.Expand || style.Literal {
		text = strings.NewReplacer(`\$`, hiddenEscape, "$", hiddenDollar).Replace(text)
	}
	loaded, err := godotenv.Parse(strings.NewReader(text))
	if err != nil { // its text would quote the file
		return nil, hint.With(fmt.Errorf("%s is not lines of KEY=VALUE", path), "correct that file")
	}
	delete(loaded, "")
	for key, value := range loaded {
		loaded[key] = strings.NewReplacer(hiddenEscape, `\$`, hiddenDollar, "$").Replace(value)
		if strings.HasPrefix(value, "encrypted:") {
			return nil, hint.With(fmt.Errorf("%s in %s is encrypted", key, path), "have dotenvx launch `mcp-sandbox run --env %s -- COMMAND`", key)
		}
	}
	return loaded, nil
}

// namedFile returns the real path of a file that the bridge reads for the server, who must have been granted it.
func (in *Inputs) namedFile(file string) (string, error) {
	path := peek.Resolved(in.onHost(file))
	if why := in.Policy.System.RefusePath(in.onHost(file)); why != nil {
		return "", policy.Refusal{Value: path, Why: why}.Err(in.Run.Name)
	}
	if _, err := os.Stat(path); err != nil {
		return "", hint.With(err, "create it, or correct its path in the entry")
	}
	if !in.view.Shows(path) || in.view.Hides(path) {
		return "", policy.Refusal{Flag: "--path", Value: path + ":ro", Why: errors.New("the command reads it, and the policy does not list it")}.Err(in.Run.Name)
	}
	return path, nil
}
