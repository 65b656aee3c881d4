// Package sandbox is the order of a start: admit the launch (admit.go), choose its backend (choose.go), plan it, install
// what the plan needs (install.go) and have the driver start it (start.go). It knows nothing of MCP.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/plugin"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Request is a launch, as a client makes it.
type Request struct {
	State     state.Dir
	Run       launch.Run
	Environ   []string         // what it arrived with, the server's variables among them; never obeyed
	Dir       string           // the working directory
	Protect   []string         // the clients' user configs
	Refused   error            // if set, why the entry that makes it may start nothing
	Trial     bool             // no client is there, and Dir may be an empty folder
	Candidate *store.Candidate // if set, the newest version is started in place of the locked one, and described here
	// ReadPlugin must be set if Run names a plugin. It returns that server as the plugin lists it now.
	ReadPlugin func(context.Context) (plugin.Server, error)
	// ReadSystem is nil, but in tests, which have no file in the machine policy's place.
	ReadSystem system.Reader
}

// Admit finds or makes the policy for a launch, narrows it by the machine policy, and checks its shares. It reads the
// files anew, so call it before each Start.
func Admit(ctx context.Context, request Request) (*plan.Inputs, error) {
	if request.Refused != nil {
		return nil, request.Refused
	}
	run := request.Run
	m, err := machine.ForLaunch(request.State, run, request.Environ)
	if err != nil {
		return nil, err
	}
	e := policy.Invocation{Env: entryVariables(run, machine.ParseEnv(request.Environ)), Dir: request.Dir}
	if run.Plugin != "" {
		server, err := request.ReadPlugin(ctx)
		if err != nil {
			return nil, err
		}
		run.Command = server.Command
		e = policy.Invocation{Env: server.Env, Dir: cmp.Or(server.Dir, e.Dir), NamesDir: server.Dir != "", Plugin: server.Launch}
	}
	command, err := run.ParseCommand(runtime.GOOS)
	if err != nil {
		return nil, hint.With(fmt.Errorf("this command cannot be sandboxed: %w", err), "change the entry, or restore it with mcp-sandbox undo")
	}
	if command.Docker != nil && command.Docker.Network == "none" {
		run.Net = network.None // also if it was added after the policy was made
	}
	e.Command = command
	a := policy.Admitted{Run: run, Invocation: e, Rules: files.NewRules(request.State, request.Protect, m.GivenPathFolders())}
	if a.ReadSystem = request.ReadSystem; a.ReadSystem == nil {
		a.ReadSystem = system.Follow(request.State.Home, machine.ParseEnv(request.Environ).Get("HOME")) // another home only adds denials
	}
	ceiling, err := a.ReadSystem()
	if err = cmp.Or(err, policy.RefuseLaunch(a.Rules, ceiling, run, e)); err != nil {
		return nil, err
	}
	if err := findPolicy(ctx, m, &a); err != nil {
		return nil, err
	}
	a.Policy = a.Policy.Under(ceiling)
	choice := Choice{Backend: a.Policy.Backend, Image: cmp.Or(a.Policy.Image, imageFor(m.Settings, command, a.Policy.Known))}
	if err := cmp.Or(a.Policy.Barred(), refuseImage(ceiling, command, choice)); err != nil {
		return nil, err
	}
	for _, key := range e.Plugin.Withheld {
		a.Refused = append(a.Refused, policy.Refusal{Flag: "--env", Value: key, Why: errors.New("its plugin has come to name that variable")})
	}
	// The client makes the folder only for a server that it starts itself.
	if data := a.Policy.Plugin.Data; data != "" && a.Policy.Plugin.Check(a.Rules) == nil {
		if err := os.MkdirAll(data, 0o700); err != nil {
			return nil, hint.With(fmt.Errorf("the plugin's data folder: %w", err), "make it yourself, as a folder that you can write")
		}
	}
	in := plan.Read(m, a)
	in.Trial = request.Trial
	return in, nil
}

// entryVariables returns the variables named by --env and --secret. One that is not set stays unset.
func entryVariables(run launch.Run, environ machine.Env) map[string]string {
	env := map[string]string{}
	for _, flag := range append(run.EnvKeys(), run.Env...) {
		key, value, set := strings.Cut(flag, "=")
		if !set {
			value, set = environ.Lookup(key)
		}
		if set {
			env[key] = value
		}
	}
	return env
}

func findPolicy(ctx context.Context, m *machine.Machine, a *policy.Admitted) (err error) {
	name := a.Run.Name
	if name != "" {
		if a.Stored, err = policy.Load(m.Dir, name); err != nil && !errors.Is(err, policy.ErrNone) {
			return err
		}
	}
	if a.Stored != nil {
		a.Policy, err = policy.Admit(a.Rules, a.Stored, a.Run, a.Invocation)
	} else {
		a.Policy, a.Refused, err = policy.FromFlags(a.Rules, a.Run, a.Invocation)
		if withheld := err; withheld != nil && a.Policy != nil {
			// The launch fails, but its policy is stored for the `allow` that the error names.
			defer func() { err = withheld }()
			err = nil
		}
	}
	if err != nil || backend.Chosen(a.Policy.Backend) {
		return err
	}
	if err := chooseBackend(ctx, m, a); err != nil || name == "" {
		return err
	}
	// Another launch of this name may have got there first, so what is stored is admitted anew.
	a.Stored, err = policy.Update(ctx, m.Dir, name, func(p *policy.Policy) (*policy.Policy, error) {
		if p = cmp.Or(p, a.Policy); !backend.Chosen(p.Backend) {
			p.SetBackend(a.Policy.Backend)
		}
		return p, nil
	})
	if err == nil {
		a.Policy, err = policy.Admit(a.Rules, a.Stored, a.Run, a.Invocation)
	}
	return err
}
