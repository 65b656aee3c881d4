package sandbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/roots"
)

const installTTL = 20 * time.Minute

// installRules let an install reach the public internet, as install scripts fetch programs from all over it, and
// the user's registries wherever they are. One that the entry names is local only if the policy says so.
func (s *site) installRules(hosts, named []address.Host) func() egress.Rules {
	rules := egress.Rules{Mode: address.Public, Hosts: slices.Clone(hosts), PublicHosts: named}
	for _, h := range named {
		if slices.Contains(s.policy.Hosts, h) {
			rules.Hosts = append(rules.Hosts, h)
		}
	}
	return func() egress.Rules { return rules }
}

// reach returns what the bridge fetches with in an install's stead.
func (s *site) reach(hosts, named []address.Host) (http.RoundTripper, error) {
	extra, err := s.machine.Network().Authorities()
	gateway := s.gateway(s.installRules(hosts, named))
	return &http.Transport{DialContext: gateway.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots.With(extra)}, IdleConnTimeout: 10 * time.Second}, err
}

// runJob runs one step of an install.
func (s *site) runJob(ctx context.Context, p plan, job store.Job) (string, error) {
	p.mounts = slices.Clone(p.mounts)
	for _, m := range append(job.Mounts, wire.Mount{Source: job.Dir, Path: wire.StoreDir}) {
		var err error
		if m.Source, err = filepath.EvalSymlinks(m.Source); err != nil {
			return "", err
		}
		p.mounts = append(p.mounts, m)
	}
	var output tail
	p.argv, p.env, p.files, p.dir = job.Argv, machine.ParseEnv(job.Env), job.Files, wire.StoreDir
	p.rules, p.stderr = s.installRules(job.Hosts, job.Named), &output
	code, err := s.runToEnd(ctx, p, &output)
	if err == nil && code != 0 {
		err = store.ExitError(code)
	}
	return strings.TrimSpace(output.String()), err
}

// runToEnd runs a plan with no input and an install's limits, and returns its exit code.
func (s *site) runToEnd(ctx context.Context, p plan, stdout io.Writer) (int, error) {
	own := s.policy.Limits
	p.limits = policy.Limits{Memory: max(2<<30, own.Memory), CPUs: max(2, own.CPUs), Processes: max(256, own.Processes)}
	p.ttl, p.event = installTTL, func(string) {}
	process, err := s.boot(ctx, p)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	_ = process.Stdin.Close()
	_, _ = io.Copy(stdout, process.Stdout)
	exit := process.Wait()
	return exit.Code, cmp.Or(ctx.Err(), exit.Cause)
}
