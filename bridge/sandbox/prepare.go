package sandbox

import (
	"cmp"
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
)

const installTTL = 20 * time.Minute

// planPackage plans the program of an npm package, which it installs if need be.
func (s *site) planPackage(ctx context.Context, p *plan) error {
	var base plan // what installs and launches both need
	runtime, npm := s.platform.Image, []string{"npm"}
	if s.isNative() {
		node, err := s.machine.node(ctx)
		if err != nil {
			return err
		}
		abi, abiErr := s.machine.nodeABI(ctx, node)
		paths, err := s.rules.Runtime(node)
		if err = cmp.Or(abiErr, err); err != nil {
			return err
		}
		base.addRuntime(node, paths)
		runtime = "native-" + s.platform.Arch + "-" + abi
		if cli := filepath.Join(node, "..", "..", "lib", "node_modules", "npm", "bin", "npm-cli.js"); exists(cli) {
			npm = []string{node, cli}
		}
	}
	installed, err := store.Store{
		State: s.machine.dir, Shape: s.entry.Shape, Runtime: runtime,
		Npmrc: s.machine.npmrc, Progress: s.hooks.Progress,
		Run: func(ctx context.Context, job store.Job) (string, error) {
			job.Argv = slices.Concat(npm, job.Argv[1:])
			return s.runJob(ctx, base, job)
		},
	}.Prepare(ctx)
	if err != nil {
		return err
	}
	dir, err := filepath.EvalSymlinks(installed.Dir)
	p.argv = []string{installed.Bin}
	p.path = append([]string{path.Join(wire.StoreDir, "node_modules", ".bin")}, base.path...)
	p.mounts = append(base.mounts, wire.Mount{Source: dir, Path: wire.StoreDir, ReadOnly: true})
	return err
}

// runJob runs one step of an install. It may reach the public internet, as install scripts fetch programs from
// all over it, and the configured registries wherever they are.
func (s *site) runJob(ctx context.Context, p plan, job store.Job) (string, error) {
	rc, rcErr := s.machine.npmrc()
	dir, err := filepath.EvalSymlinks(job.Dir)
	if err = cmp.Or(rcErr, err); err != nil {
		return "", err
	}
	rules := egress.Rules{Mode: address.Public, Hosts: rc.Hosts()}
	// A registry that the entry names is local only if the policy says so.
	for _, h := range (store.Npmrc{"registry": s.entry.Shape.Registry}).Hosts() {
		if rules.PublicHosts = append(rules.PublicHosts, h); slices.Contains(s.policy.Hosts, h) {
			rules.Hosts = append(rules.Hosts, h)
		}
	}
	var output tail
	p.argv, p.env, p.files, p.dir = job.Argv, environment(job.Env), job.Files, wire.StoreDir
	p.mounts = append(slices.Clone(p.mounts), wire.Mount{Source: dir, Path: wire.StoreDir})
	p.rules = func() egress.Rules { return rules }
	p.limits = policy.Limits{Memory: max(2<<30, s.policy.Limits.Memory), CPUs: max(2, s.policy.Limits.CPUs), Processes: max(256, s.policy.Limits.Processes)}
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
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1500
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
