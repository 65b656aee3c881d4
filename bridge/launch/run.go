// Package launch reads command lines: the flags of `mcp-sandbox run`, and the server's command that follows them.
// It opens no file.
package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/duration"
)

// Run is a `mcp-sandbox run` command line. Zero values are flags that were not given.
type Run struct {
	Name, Client, State     string
	Backend, Image, Runtime string
	Env                     []string // KEY or KEY=VALUE
	Secrets                 []string // KEY=HOST[,PLACE...]
	Mounts                  []string // PATH or PATH:ro
	Copies                  []string // PATH or PATH:TO
	Setup, Template         string
	Net                     network.Mode
	Allow                   []string // HOST or HOST:PORT
	TTL, Idle, CallTimeout  duration.Value
	Trace                   string
	Plugin                  string // with it, Command is the name of one of that plugin's servers
	Portable                bool
	Overrides               string   // the mark of an entry that stands in for another file's
	Command                 []string // what follows "--"
}

// Bind declares run's flags.
func (r *Run) Bind(f *pflag.FlagSet) {
	f.StringVar(&r.Name, "name", "", "use the policy and the private home of this `name`")
	f.StringVar(&r.Client, "client", "", "`id` of the client that launches the server, for ps and logs")
	f.StringVar(&r.State, "state", "", "state `folder`, for an entry that sets HOME")
	f.StringVar(&r.Plugin, "plugin", "", "run a server of the client's plugin with this `id`; the server's name follows --")
	f.StringVar(&r.Backend, "backend", "", "`backend`: "+backend.Choices())
	f.StringVar(&r.Image, "image", "", "container `image`")
	f.StringVar(&r.Runtime, "runtime", "", "the engine's `runtime`, such as runsc")
	f.StringArrayVar(&r.Env, "env", nil, "pass a variable, as `KEY[=VALUE]` (repeatable)")
	f.StringArrayVar(&r.Secrets, "secret", nil, "keep a variable outside, and put it into requests to one host, as `KEY=HOST[,PLACE]` (repeatable)")
	f.StringArrayVar(&r.Mounts, "mount", nil, "share a file or folder, as `PATH[:ro]` (repeatable)")
	f.StringArrayVar(&r.Copies, "fs", nil, "copy a file or folder in, as `PATH[:TO]`; TO is /home/user/NAME unless given (repeatable)")
	f.StringVar(&r.Setup, "setup", "", "run this bash `command` before the server, without its variables")
	f.StringVar(&r.Template, "template", "", "E2B `template` (default base); implies --backend e2b")
	f.Var(&r.Net, "net", "network: none, allowlist or public")
	f.StringArrayVar(&r.Allow, "allow", nil, "grant a host, as `HOST[:PORT]` (repeatable)")
	f.Var(&r.TTL, "ttl", "end each sandbox after this long (default 8h, and 30m on E2B)")
	f.Var(&r.Idle, "idle", "end a sandbox after this long without a request (default 30m)")
	f.Var(&r.CallTimeout, "call-timeout", "fail a tool call that is silent for this long")
	f.StringVar(&r.Trace, "trace", "", "append every message to this `file`")
	f.BoolVar(&r.Portable, "portable", false, "use the policy that this machine has for the entry, whatever its name; sandbox-all writes it")
	f.StringVar(&r.Overrides, "overrides", "", "start only while the entry with this `mark` is unchanged; sandbox-all writes it")
}

// ErrNotRun is ParseRun's answer to the arguments of another command.
var ErrNotRun = errors.New("not a run command")

// ParseRun reads the arguments of an entry that launches mcp-sandbox.
func ParseRun(args []string) (Run, error) {
	var r Run
	if len(args) == 0 || args[0] != "run" {
		return r, ErrNotRun
	}
	f := pflag.NewFlagSet("run", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	r.Bind(f)
	if err := f.Parse(args[1:]); err != nil {
		return r, err
	}
	if f.ArgsLenAtDash() != 0 {
		return r, errNoCommand
	}
	r.Command = f.Args()
	return r, r.Validate()
}

var errNoCommand = errors.New(`the server's command must follow "--"`)

// Validate refuses flags that cannot be right whatever the policy says.
func (r *Run) Validate() error {
	if len(r.Command) == 0 || r.Command[0] == "" {
		return errNoCommand
	}
	if r.Name != "" {
		if err := CheckName(r.Name); err != nil {
			return err
		}
	}
	plain := Run{Name: r.Name, Client: r.Client, State: r.State, Plugin: r.Plugin, Trace: r.Trace, Command: r.Command[:1]}
	if r.Plugin != "" && (r.Name == "" || r.Client == "" || !slices.Equal(plain.Args(), r.Args())) {
		return errors.New("--plugin needs --name, --client and one server's name, and leaves all grants to the policy")
	}
	if slices.Contains(r.EnvKeys(), "") {
		return errors.New("--env needs KEY or KEY=VALUE")
	}
	if _, err := r.Hosts(); err != nil {
		return fmt.Errorf("--allow: %w", err)
	}
	if _, err := r.Routes(); err != nil {
		return fmt.Errorf("--secret: %w", err)
	}
	if r.Net == network.None && len(r.Secrets) > 0 {
		return errors.New("--secret has no effect with --net none")
	}
	if r.Net == network.None && len(r.Allow) > 0 {
		return errors.New("--allow has no effect with --net none")
	}
	return cmp.Or(backend.Check(r.Backend), r.validateCloud(), backend.CheckImage(r.Backend, r.Image, r.Runtime))
}

// CheckEnv refuses a bare --env KEY that is not set. A run with a name is let off: its entry names every variable
// that its client may pass.
func (r *Run) CheckEnv(lookup func(string) (string, bool)) error {
	for _, flag := range r.Env {
		if _, set := lookup(flag); !set && r.Name == "" && !strings.Contains(flag, "=") {
			return fmt.Errorf("--env %s: that variable is not set", flag)
		}
	}
	return nil
}

// Args returns the arguments that ParseRun reads back as r.
func (r *Run) Args() []string {
	args := []string{"run"}
	add := func(flag string, values ...string) {
		for _, v := range values {
			if v != "" {
				args = append(args, "--"+flag, v)
			}
		}
	}
	if r.Portable {
		args = append(args, "--portable")
	}
	add("name", r.Name)
	add("client", r.Client)
	add("overrides", r.Overrides)
	add("state", r.State)
	add("plugin", r.Plugin)
	add("backend", r.Backend)
	add("image", r.Image)
	add("runtime", r.Runtime)
	add("template", r.Template)
	add("env", r.Env...)
	add("secret", r.Secrets...)
	add("mount", r.Mounts...)
	add("fs", r.Copies...)
	add("setup", r.Setup)
	add("net", r.Net.String())
	add("allow", r.Allow...)
	add("ttl", r.TTL.String())
	add("idle", r.Idle.String())
	add("call-timeout", r.CallTimeout.String())
	add("trace", r.Trace)
	return append(append(args, "--"), r.Command...)
}

// EnvKeys returns the names of the server's variables: those of --env, and those of --secret.
func (r *Run) EnvKeys() []string {
	keys := make([]string, len(r.Env))
	for i, e := range r.Env {
		keys[i], _, _ = strings.Cut(e, "=")
	}
	routes, _ := r.Routes()
	for _, route := range routes {
		if !route.IsOption() && !slices.Contains(keys, route.Key) {
			keys = append(keys, route.Key)
		}
	}
	return keys
}

// Routes returns the routes given with --secret.
func (r *Run) Routes() ([]secret.Route, error) {
	routes := make([]secret.Route, len(r.Secrets))
	for i, flag := range r.Secrets {
		var err error
		if routes[i], err = secret.Parse(flag); err != nil {
			return nil, err
		}
	}
	return routes, nil
}

// Hosts returns the hosts given with --allow.
func (r *Run) Hosts() ([]network.Host, error) { return network.ParseAll(r.Allow) }

// SplitMount reads PATH, PATH:ro or PATH:rw.
func SplitMount(s string) (path string, readOnly bool) {
	if path, ok := strings.CutSuffix(s, ":ro"); ok {
		return path, true
	}
	return strings.TrimSuffix(s, ":rw"), false
}
