package verify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/monitor"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/state"
)

// sharePolicy has one writable share, and no network.
func (t *trial) sharePolicy() *policy.Policy {
	return &policy.Policy{
		Backend: t.Backend, Net: network.None, Shares: []policy.Share{{Path: t.path(share)}},
		Limits: policy.Limits{Memory: memoryLimit, CPUs: 1.5, Processes: 256}, TTL: duration.Value{Duration: 2 * patience},
	}
}

// publicPolicy has what an unknown server may get. Granting another host on the closed port opens the guest's side of that, so
// that it is the bridge which must refuse. Nothing asks for that host.
func (t *trial) publicPolicy() *policy.Policy {
	p := t.sharePolicy()
	p.Shares, p.DeniedPaths = append(p.Shares, policy.Share{Path: t.path(readOnlyShare), ReadOnly: true}), []string{t.path(deniedFile)}
	p.Net, p.PublicHosts = network.Public, []network.Host{{Name: "probe.invalid", Port: hostAt(t.closed).Port}}
	return p
}

// listedPolicy allows one mock, and routes a secret to it.
func (t *trial) listedPolicy() *policy.Policy {
	p := t.publicPolicy()
	p.Net, p.Hosts = network.Allowlist, []network.Host{hostAt(t.allowed)}
	p.Env, p.Secrets = []string{tokenKey}, []secret.Route{{Key: tokenKey, Host: hostAt(t.allowed)}}
	return p
}

func (t *trial) hooks() driver.Hooks {
	h := driver.Hooks{ID: t.Hooks.ID, NoPull: t.Hooks.NoPull, Progress: t.Hooks.Progress, Stderr: io.Discard}
	if h.Progress == nil {
		h.Progress = io.Discard
	}
	h.Event = func(text string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if note, ok := strings.CutPrefix(text, "not enforced: "); ok && !slices.Contains(t.report.Unenforced, note) {
			t.report.Unenforced = append(t.report.Unenforced, note)
		}
	}
	h.Created = func(handle driver.Handle) error {
		t.mu.Lock()
		t.handle, t.report.Tier = handle, cmp.Or(handle.Tier, t.Backend)
		t.mu.Unlock()
		if t.Hooks.Created == nil {
			return nil
		}
		return t.Hooks.Created(handle)
	}
	return h
}

// noting is a driver whose refusals the trial learns of, as its monitor does.
type noting struct {
	driver.Driver
	trial *trial
}

func (n noting) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	report := h.Report
	h.Report = func(e egress.Event) {
		if errors.Is(e.Refused, egress.ErrUnlisted) && e.Host.Port == hostAt(n.trial.closed).Port {
			n.trial.listRefused.Store(true)
		}
		report(e)
	}
	return n.Driver.Start(ctx, p, h)
}

// start plans a server of the throw-away home under a policy, and starts the probe in its place.
func (t *trial) start(ctx context.Context, granted *policy.Policy) (*probeRun, error) {
	dir := state.In(t.home)
	m, err := machine.ForLaunch(dir, launch.Run{}, []string{Variable})
	if err != nil {
		return nil, err
	}
	entry := policy.Invocation{Command: launch.Command{Kind: launch.Host, Program: t.path(program)}, Env: map[string]string{"GOMAXPROCS": "1"}}
	for _, key := range granted.Env {
		entry.Env[key] = t.token
	}
	in := plan.Read(m, policy.Admitted{Invocation: entry, Rules: files.NewRules(dir, nil, nil), Policy: granted})
	homes, err := dir.Mkdir("homes")
	if err = cmp.Or(in.Err, err); err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(homes, "")
	if err != nil {
		return nil, err
	}
	r, hooks := &probeRun{said: &driver.Tail{}}, t.hooks()
	hooks.Stderr = r.said
	watcher := monitor.New(in, hooks.Event)
	p, err := plan.Begin(ctx, in, t.platform)
	if err == nil {
		err = p.Finish(ctx, in, store.Installed{}, home)
	}
	if err != nil {
		return nil, err
	}
	p.Argv = []string{wire.GuestPath, wire.Arg, probe.Role}
	began := time.Now()
	sandbox, err := watcher.Start(ctx, noting{t.Driver, t}, p, hooks)
	if err != nil {
		return nil, err
	}
	t.unchecked, t.startTook = p.Unchecked, time.Since(began)
	r.Writer, r.output, r.kill, r.wait = sandbox, sandbox, sandbox.Kill, sync.OnceFunc(func() { sandbox.Wait() })
	return r, nil
}

// sandboxed carries out attempts in a sandbox of their own.
func (t *trial) sandboxed(ctx context.Context, granted *policy.Policy, attempts ...probe.Attempt) ([]probe.Outcome, error) {
	r, err := t.start(ctx, granted)
	if err != nil {
		return nil, err
	}
	hello, outcomes, err := r.carryOut(ctx, attempts...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Kernel = cmp.Or(t.report.Kernel, hello.Kernel)
	return outcomes, err
}
