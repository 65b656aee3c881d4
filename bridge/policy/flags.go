package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/hint"
)

// FromFlags returns the policy of a run that has none yet: what its entry names, and what its flags ask for.
// Flags are part of the entry, so they obey the same rules; one that breaks them is an error. If that is a path of a
// named run, the policy is returned with the error, since `allow` can mend only a policy that is stored.
func FromFlags(r *files.Rules, run launch.Run, e Invocation) (*Policy, []Refusal, error) {
	hosts, err := run.Hosts()
	if err != nil {
		return nil, nil, err
	}
	p, refused := Infer(r, e, false)
	p.Env = appendNew(p.Env, run.EnvKeys()...)
	var withheld error
	for _, m := range run.Mounts {
		if err := checkSpelling(m); err != nil {
			return nil, nil, err
		}
		err := inferMount(ownRules(r, p, e, p.carriedData()), p, run, mountFlag(r, m, e.Dir), e.Dir)
		if withheld = cmp.Or(withheld, err); err != nil && !allowMends(err) {
			return nil, nil, err
		}
	}
	if err = inferCopies(r, p, run, e.Dir); err != nil && !allowMends(err) {
		return nil, nil, err
	}
	withheld = cmp.Or(withheld, err)
	for _, h := range hosts {
		if refusal := p.inferHost(h); refusal != nil {
			return nil, nil, refusal.Err(run.Name)
		}
		p.Net = network.Allowlist
	}
	if err := p.inferSecrets(run); err != nil {
		return nil, nil, err
	}
	p.chooseNet(run.Net)
	if p.Net == network.None {
		p.CallTimeout.Duration = 0
	}
	p.Image, p.Runtime, p.Template, p.Setup = run.Image, run.Runtime, run.Template, run.Setup
	p.TTL, p.Idle, p.CallTimeout = run.TTL, run.Idle, cmp.Or(run.CallTimeout, p.CallTimeout)
	return p, refused, withheld
}

// inferMount grants a --mount flag, which takes the place of what the entry merely names inside it.
func inferMount(r *files.Rules, p *Policy, run launch.Run, share Share, dir string) error {
	if _, err := os.Stat(share.Path); err != nil {
		return hint.With(fmt.Errorf("--mount: %w", err), "create it, or correct the path")
	}
	p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool {
		return files.Within(s.Path, share.Path) && s.Inferred && !mounted(r, run, s.Path, dir)
	})
	if refusal := inferShare(r, p, share.Path, share.ReadOnly); refusal != nil {
		refusal.Value = share.flag()
		return refusal.Err(run.Name)
	}
	// Unlike a file that is merely named, one that is mounted without :ro is meant to be written.
	if last := len(p.Shares) - 1; last >= 0 && p.Shares[last].Path == share.Path && !r.AppData(p.Shares[last].Resolved) {
		p.Shares[last].ReadOnly = share.ReadOnly
	}
	return nil
}

func mountFlag(r *files.Rules, flag, dir string) Share {
	path, readOnly := launch.SplitMount(flag)
	return Share{Path: cmp.Or(files.Absolute(path, r.Home, dir), filepath.Join(dir, path)), ReadOnly: readOnly}
}

func checkSpelling(flag string) error {
	path, _ := launch.SplitMount(flag)
	return files.CheckSpelling(path)
}

// flag spells the share as --mount and --path take it.
func (s Share) flag() string {
	if s.ReadOnly {
		return s.Path + ":ro"
	}
	return s.Path
}

func mounted(r *files.Rules, run launch.Run, path, dir string) bool {
	return slices.ContainsFunc(run.Mounts, func(m string) bool { return mountFlag(r, m, dir).Path == path })
}
