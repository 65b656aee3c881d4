package sandbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/review"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/certs"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/wipe"
)

// store returns the store of a plan that has an install.
func (s *start) store(grants *policy.Policy, p *plan.Plan) store.Store {
	m, install := s.machine, p.Install
	return store.Store{
		State: m.Dir, Command: install.Command, Source: install.Source, Interpreter: install.Interpreter, User: p.Name,
		Npmrc: m.Npmrc, Indexes: m.Indexes, Progress: s.hooks.Progress, Compiles: grants.Traits().Mounts,
		Run: func(ctx context.Context, job store.Job) (string, error) { return s.runStep(ctx, grants, install, job) },
		Reach: func(hosts, named []network.Host) (http.RoundTripper, error) {
			extra, err := m.Network().Authorities()
			gateway := driver.Gateway(m, s.fixed(installRules(grants, hosts, named)))
			return &http.Transport{DialContext: gateway.DialContext, TLSClientConfig: &tls.Config{RootCAs: certs.With(extra)}, IdleConnTimeout: 10 * time.Second}, err
		},
	}
}

// install puts the plan's packages in their store, unless they are there or it has none.
func (s *start) install(ctx context.Context, grants *policy.Policy, p *plan.Plan) (store.Installed, error) {
	if p.Install == nil {
		return store.Installed{}, nil
	}
	m, packages := s.machine, s.store(grants, p)
	prepare := packages.Prepare
	if s.hooks.Candidate != nil {
		prepare = func(ctx context.Context) (store.Installed, error) { return packages.Try(ctx, s.hooks.Candidate) }
	}
	installed, err := prepare(ctx)
	if err != nil {
		return installed, err
	}
	s.undo = append(s.undo, s.auditSoon(installed), installed.Release)
	if installed.Fresh {
		// The wait spares a store that another entry of the same name still launches from.
		store.Clean(m.Dir, func(name string) bool { return peek.Exists(policy.Path(m.Dir, name)) }, 7*24*time.Hour)
	}
	return installed, nil
}

// AuditAfter is how long after a start every file of its store is looked at.
const AuditAfter = 5 * time.Second

// auditSoon has every file of the store looked at, where no start waits for that: once the server has had time to
// load, or at atEnd if it ends before.
func (s *start) auditSoon(installed store.Installed) (atEnd func()) {
	audit := sync.OnceFunc(func() {
		if err := installed.Audit(); err != nil {
			s.hooks.Event(fmt.Sprintf("the server's store is damaged, and its next start will install it again: %v", err))
		}
	})
	timer := time.AfterFunc(AuditAfter, audit)
	return func() {
		timer.Stop()
		audit()
	}
}

// installRules let an install reach the public internet, as install scripts fetch programs from all over it, and
// the user's registries wherever they are. One that the entry names is local only if the policy says so.
func installRules(grants *policy.Policy, hosts, named []network.Host) egress.Rules {
	rules := egress.Rules{Mode: network.Public, Hosts: slices.Clone(hosts), PublicHosts: named}
	for _, h := range named {
		if slices.Contains(grants.Hosts, h) {
			rules.Hosts = append(rules.Hosts, h)
		}
	}
	return rules
}

// runStep runs one step of an install, in a sandbox of its own.
func (s *start) runStep(ctx context.Context, grants *policy.Policy, install *plan.Install, job store.Job) (string, error) {
	p := *install.Sandbox
	p.Argv, p.Env = slices.Concat(install.Installer, job.Argv[1:]), machine.ParseEnv(job.Env)
	rules, sealed := installRules(grants, job.Hosts, job.Named), job.Sealed != 0
	if sealed {
		p.Argv, p.TTL, rules = job.Argv, job.Sealed, egress.Rules{Mode: network.None}
	}
	p.Files, p.Dir, p.Mounts = job.Files, wire.StoreDir, slices.Clone(p.Mounts)
	for _, m := range append(job.Mounts, wire.Mount{Source: job.Dir, Path: wire.StoreDir, ReadOnly: sealed}) {
		source, err := peek.Real(m.Source)
		if err != nil {
			return "", err
		}
		p.Mounts = append(p.Mounts, policy.Mount{Source: source, Path: m.Path, ReadOnly: m.ReadOnly})
	}
	var err error
	if p.Home, err = driver.MakeScratch(s.machine.Dir, s.hooks.ID); err != nil {
		return "", err
	}
	defer wipe.Folder(p.Home)
	var output driver.Tail
	code, err := s.runToEnd(ctx, &p, rules, &output, &output)
	if err == nil && code != 0 {
		err = store.ExitError(code)
	}
	return strings.TrimSpace(output.String()), err
}

// runSetup runs --setup in a sandbox of its own, with an install's network.
func (s *start) runSetup(ctx context.Context, grants *policy.Policy, setup *plan.Plan) error {
	rc, _ := s.machine.Npmrc() // the plan has read it
	var said driver.Tail
	fmt.Fprintln(s.hooks.Progress, "running the setup command")
	rules := egress.Rules{Mode: network.Public, Hosts: rc.Hosts(), Denied: grants.DeniedHosts}
	code, err := s.runToEnd(ctx, setup, rules, io.Discard, io.MultiWriter(&said, s.hooks.Progress))
	return driver.SetupError(code, err, &said)
}

// runToEnd runs a plan with no input, and with an install's limits unless the server's own are higher. If that fails,
// stderr also gets the last host that it was refused.
func (s *start) runToEnd(ctx context.Context, p *plan.Plan, rules egress.Rules, stdout, stderr io.Writer) (code int, err error) {
	l := &p.Limits
	l.Memory, l.CPUs, l.Processes = max(2<<30, l.Memory), max(2, l.CPUs), max(256, l.Processes)
	p.TTL = cmp.Or(p.TTL, driver.JobTTL)
	var refused atomic.Pointer[egress.Event]
	step := *s
	step.hooks.Report = func(e egress.Event) {
		if e.Refused != nil {
			refused.Store(&e)
		}
	}
	job, err := step.job(ctx, p, rules, stderr, func(string) {})
	if unchecked, ok := errors.AsType[*driver.UncheckedError](err); ok {
		_, p.Mounts = review.Begin(p.Mounts, func(review.Planted) {})
		if err = review.RefuseSpellings(p.Mounts, unchecked.Why); err == nil {
			job, err = step.job(ctx, p, rules, stderr, func(string) {})
		}
	}
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, job.Kill)()
	_ = job.Close()
	_, _ = io.Copy(stdout, job)
	exit := job.Wait()
	if e := refused.Load(); e != nil && exit.Code != 0 {
		fmt.Fprintf(stderr, "\n%s %s: %v\n", store.Refused, e.Host, e.Refused)
	}
	return exit.Code, cmp.Or(ctx.Err(), exit.Cause)
}
