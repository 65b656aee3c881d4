package policy

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
)

// FromFlags returns the policy of a run that has none yet: what its entry names, and what its flags ask for.
// Flags are part of the entry, so they obey the same rules; one that breaks them is an error.
func (r *Rules) FromFlags(run launch.Run, e Entry) (*Policy, []Refusal, error) {
	hosts, err := run.Hosts()
	if err != nil {
		return nil, nil, err
	}
	p, refused := r.Infer(e, false)
	p.Env = appendNew(p.Env, run.EnvKeys()...)
	for _, m := range run.Mounts {
		if err := r.inferMount(p, run, r.mountFlag(m, e.Dir), e.Dir); err != nil {
			return nil, nil, err
		}
	}
	if err := r.inferCopies(p, run, e.Dir); err != nil {
		return nil, nil, err
	}
	for _, h := range hosts {
		if refusal := p.inferHost(h); refusal != nil {
			return nil, nil, refusal.Err(run.Name)
		}
		p.Net = address.Allowlist
	}
	if err := p.inferSecrets(run); err != nil {
		return nil, nil, err
	}
	p.chooseNet(run.Net)
	if p.Net == address.None {
		p.CallTimeout = 0
	}
	p.Image, p.Runtime, p.Template, p.Setup = run.Image, run.Runtime, run.Template, run.Setup
	p.TTL, p.Idle, p.CallTimeout = run.TTL, run.Idle, cmp.Or(run.CallTimeout, p.CallTimeout)
	return p, refused, nil
}

// inferMount grants a --mount flag, which takes the place of what the entry merely names inside it.
func (r *Rules) inferMount(p *Policy, run launch.Run, share Share, dir string) error {
	if _, err := os.Stat(share.Path); err != nil {
		return hint.With(fmt.Errorf("--mount: %w", err), "create it, or correct the path")
	}
	p.Shares = slices.DeleteFunc(p.Shares, func(s Share) bool { return within(s.Path, share.Path) && s.Inferred && !r.mounted(run, s.Path, dir) })
	if refusal := r.inferShare(p, share.Path, share.ReadOnly); refusal != nil {
		return refusal.Err(run.Name)
	}
	// Unlike a file that is merely named, one that is mounted without :ro is meant to be written.
	if last := len(p.Shares) - 1; last >= 0 && p.Shares[last].Path == share.Path && !r.appData(p.Shares[last].Resolved) {
		p.Shares[last].ReadOnly = share.ReadOnly
	}
	return nil
}

func (r *Rules) mountFlag(flag, dir string) Share {
	path, readOnly := launch.SplitMount(flag)
	return Share{Path: cmp.Or(absolute(path, r.home, dir), filepath.Join(dir, path)), ReadOnly: readOnly}
}

func (r *Rules) mounted(run launch.Run, path, dir string) bool {
	return slices.ContainsFunc(run.Mounts, func(m string) bool { return r.mountFlag(m, dir).Path == path })
}
