package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// Request is a launch, as a client makes it.
type Request struct {
	State   state.Dir
	Run     launch.Run
	Environ []string     // the bridge's own, the server's variables among them
	Dir     string       // the working directory
	Protect []string     // the clients' user configs
	Trial   *store.Trial // if set, the newest version is started in place of the pinned one, and described here
}

// Recipe is a launch that its policy admits. It holds the shared paths as Resolve checked them, so it serves one
// start, which should follow at once.
type Recipe struct {
	Name, Client, Backend  string
	TTL, Idle, CallTimeout time.Duration
	Secrets                []string // values to keep out of logs

	machine *machine.Machine
	run     launch.Run
	entry   policy.Entry
	rules   *policy.Rules
	policy  *policy.Policy
	stored  *policy.Policy // as its file had it, before the flags narrowed it; nil without a name
	refused []policy.Refusal
	inputs  inputs
	trial   *store.Trial
}

// Resolve finds or makes the policy for a launch, and checks its shares. It reads the files anew, so call it before
// each start.
func Resolve(ctx context.Context, request Request) (*Recipe, error) {
	run := request.Run
	m, err := machine.New(request.State, request.Environ, run.EnvKeys())
	if err != nil {
		return nil, err
	}
	shape, err := run.Shape(runtime.GOOS)
	if err != nil {
		return nil, hint.With(fmt.Errorf("this command cannot be sandboxed: %w", err), "change the entry, or restore it with mcp-sandbox undo")
	}
	if shape.Docker != nil && shape.Docker.Network == "none" {
		run.Net = address.None // also if it was added after the policy was made
	}
	r := &Recipe{
		Name: run.Name, Client: run.Client,
		machine: m, run: run, trial: request.Trial,
		entry: policy.Entry{Shape: shape, Env: entryVariables(run, machine.ParseEnv(request.Environ)), Dir: request.Dir},
		rules: policy.NewRules(request.State, request.Protect, m.PathFolders()),
	}
	if err := r.findPolicy(ctx); err != nil {
		return nil, err
	}
	r.Backend = r.policy.Backend
	r.TTL = cmp.Or(time.Duration(r.policy.TTL), r.policy.UsualTTL())
	r.Idle = cmp.Or(time.Duration(r.policy.Idle), policy.DefaultIdle)
	if r.policy.NeverSleeps() {
		r.Idle = time.Duration(r.policy.Idle) // none, unless one is set
	}
	r.CallTimeout = cmp.Or(time.Duration(r.policy.CallTimeout), policy.DefaultCallTimeout)
	r.inputs = r.readInputs()
	r.Secrets = r.findSecrets()
	return r, nil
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

func (r *Recipe) findPolicy(ctx context.Context) error {
	var stored *policy.Policy
	var err error
	if r.Name != "" {
		if stored, err = policy.Load(r.machine.Dir, r.Name); err != nil && !errors.Is(err, policy.ErrNone) {
			return err
		}
	}
	r.stored = stored
	if stored != nil {
		r.policy, err = r.rules.Admit(stored, r.run, r.entry)
	} else {
		r.policy, r.refused, err = r.rules.FromFlags(r.run, r.entry)
	}
	if err != nil || r.policy.Backend != "" && r.policy.Backend != launch.Auto {
		return err
	}
	if err := r.chooseBackend(ctx); err != nil {
		return err
	}
	if r.Name == "" {
		return nil
	}
	// Another launch of this name may have got there first, so what is stored is admitted anew.
	stored, err = policy.Update(ctx, r.machine.Dir, r.Name, func(p *policy.Policy) (*policy.Policy, error) {
		p = cmp.Or(p, r.policy)
		if p.Backend == "" || p.Backend == launch.Auto {
			p.SetBackend(r.policy.Backend)
		}
		return p, nil
	})
	if err != nil {
		return err
	}
	r.stored = stored
	r.policy, err = r.rules.Admit(stored, r.run, r.entry)
	return err
}

// PinTerms returns what the policy says about the server's pins.
func (r *Recipe) PinTerms() pins.Terms {
	return pins.Terms{Program: r.policy.Program, Mode: r.policy.Pins, Expected: r.policy.ExpectedTools}
}

func (r *Recipe) policyFile() string {
	if r.Name == "" {
		return "the policy that --name gives it"
	}
	return policy.Path(r.machine.Dir, r.Name)
}

func (r *Recipe) isNative() bool { return r.Backend == launch.Native }
