package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/wipe"
)

// buildsKept is how long the folder of a build stays unused before another build removes it.
const buildsKept = 30 * 24 * time.Hour

// build runs the plan's build, if it has one, with an install's network, and shows the server the outcome.
func (s *start) build(ctx context.Context, grants *policy.Policy, p *plan.Plan) error {
	if p.Build == nil {
		return nil
	}
	dir, err := s.machine.Dir.Mkdir("cache", "builds", p.Build.Key)
	if err == nil {
		dir, err = peek.Real(dir)
	}
	if err != nil {
		return err
	}
	unlock, err := s.machine.Dir.Lock(ctx, "build-"+p.Build.Key)
	if err != nil {
		return err
	}
	defer unlock()
	_ = os.Chtimes(dir, time.Now(), time.Now()) // at worst it is built anew
	removeOldBuilds(filepath.Dir(dir))

	job := *p.Build.Sandbox
	job.Mounts = append(job.Mounts, policy.Mount{Source: dir, Path: wire.StoreDir})
	if job.Home, err = driver.MakeScratch(s.machine.Dir, s.hooks.ID); err != nil {
		return err
	}
	defer wipe.Folder(job.Home)
	rules := installRules(grants, p.Build.Hosts, p.Build.Named)
	rules.Denied = grants.DeniedHosts
	var output driver.Tail
	code, err := s.runToEnd(ctx, &job, rules, &output, &output)
	if err != nil || code != 0 {
		err = fmt.Errorf("fetching and building the server's code: %w\n%s", cmp.Or(err, fmt.Errorf("exit status %d", code)), strings.TrimSpace(output.String()))
		return hint.With(err, "a build sees only the server's own module, and has no login; vendor what else it needs, or build it yourself and name the program in the entry")
	}
	p.Mounts = append(p.Mounts, policy.Mount{Source: dir, Path: wire.StoreDir, ReadOnly: true})
	return nil
}

func removeOldBuilds(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > buildsKept {
			wipe.Folder(filepath.Join(parent, entry.Name()))
		}
	}
}
