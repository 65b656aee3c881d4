package sandbox

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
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

func (s *site) installLimits() policy.Limits {
	return policy.Limits{Memory: max(2<<30, s.policy.Limits.Memory), CPUs: max(2, s.policy.Limits.CPUs), Processes: max(256, s.policy.Limits.Processes)}
}

// reach returns what the bridge fetches with in an install's stead.
func (s *site) reach(hosts, named []address.Host) (http.RoundTripper, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	extra, err := s.machine.Network().Authorities()
	roots.AppendCertsFromPEM(extra)
	gateway := s.gateway(s.installRules(hosts, named))
	return &http.Transport{DialContext: gateway.DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: 10 * time.Second}, err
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
	p.rules = s.installRules(job.Hosts, job.Named)
	p.limits = s.installLimits()
	p.ttl, p.stderr, p.event = installTTL, &output, func(string) {}
	process, err := s.boot(ctx, p)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	_ = process.Stdin.Close()
	_, _ = io.Copy(&output, process.Stdout)
	exit := process.Wait()
	if err = cmp.Or(ctx.Err(), exit.Cause); err == nil && exit.Code != 0 {
		err = store.ExitError(exit.Code)
	}
	return strings.TrimSpace(output.String()), err
}

// tail keeps the end of what is written to it.
type tail struct {
	size int // in bytes; a few lines if 0
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	keep := cmp.Or(t.size, 1500)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-keep):]...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}
