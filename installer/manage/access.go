package manage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/mcp/pins"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/state"
)

// Changed is the result of Allow or Deny.
type Changed struct {
	Stored []Stored
	// Others are the policies of the server's namesakes, which Allow leaves as they are.
	Others []string
	// Beyond describes the entries of that name that run under no stored policy.
	Beyond []string
	// Unchecked are the change's tools whose spelling could not be checked, as the server has never listed any.
	Unchecked []string
}

// Stored is one policy after a change.
type Stored struct {
	Name   string
	Policy *policy.Policy // as the machine policy narrows it
	// A running sandbox whose files have changed is Outdated if it only lacks some, and is otherwise Ended.
	Outdated, Ended bool
}

// Allow widens the policy called name, and no other.
func Allow(ctx context.Context, dir state.Dir, name string, change policy.Change) (Changed, error) {
	unlock, err := dir.Lock(ctx, policy.RewriteLock)
	if err != nil {
		return Changed{}, err
	}
	defer unlock()
	namesakes, _ := installer.New(dir).Namesakes(name) // they are only mentioned
	changed, err := edit(ctx, dir, []string{name}, policy.Allow, change)
	changed.Others = slices.DeleteFunc(namesakes.Policies, func(other string) bool { return other == name })
	return changed, err
}

// Deny narrows every policy that name may mean, and ends each sandbox that can see what was taken away. It waits for
// sandbox-all, which may be giving an entry another policy.
func Deny(ctx context.Context, dir state.Dir, name string, change policy.Change) (Changed, error) {
	unlock, err := dir.Lock(ctx, policy.RewriteLock)
	if err != nil {
		return Changed{}, err
	}
	defer unlock()
	namesakes, unsure := installer.New(dir).Namesakes(name)
	if unsure != nil {
		unsure = fmt.Errorf("other servers called %s could not be looked for: %w", name, unsure)
	}
	if len(namesakes.Policies) == 0 {
		namesakes.Policies = []string{name}
	}
	changed, err := edit(ctx, dir, namesakes.Policies, policy.Deny, change)
	changed.Beyond = namesakes.Beyond
	return changed, errors.Join(err, unsure)
}

// edit changes each of the policies. One that fails does not stop the others.
func edit(ctx context.Context, dir state.Dir, names []string, apply func(*files.Rules, *policy.Policy, policy.Change) error, change policy.Change) (changed Changed, err error) {
	rules, err := installer.New(dir).Rules()
	if err == nil {
		changed.Unchecked, err = checkTools(dir, names, change.Tools)
	}
	if err != nil {
		return Changed{}, err
	}
	ceiling, _ := system.Load(dir.Home) // Allow reports the error, and Deny works in spite of it
	for _, name := range names {
		var before policy.Policy
		p, failed := policy.EditLocked(ctx, dir, name, func(p *policy.Policy) error {
			before = p.Files()
			return apply(rules, p, change)
		})
		if failed == nil {
			stored := Stored{Name: name, Policy: p.Under(ceiling)}
			failed = stored.settle(ctx, dir, p.FilesSince(&before))
			if len(change.Tools) > 0 && len(p.DeniedTools) > 0 {
				failed = errors.Join(failed, checkBridges(dir, name))
			}
			changed.Stored = append(changed.Stored, stored)
		}
		if failed != nil && len(names) > 1 {
			failed = fmt.Errorf("%s: %w", name, failed)
		}
		err = errors.Join(err, failed)
	}
	return changed, err
}

// settle sees to the sandboxes that are running under a policy whose files have changed.
func (s *Stored) settle(ctx context.Context, dir state.Dir, drift policy.Drift) error {
	if drift == policy.Same || !running.Awake(dir, s.Name) {
		return nil
	}
	if s.Outdated = drift == policy.Wider; s.Outdated {
		return nil
	}
	// Its bridge would see to this too, but one that is stopped or hangs would leave the files in the server's reach.
	if _, err := running.Kill(ctx, dir, s.Name); err != nil {
		return fmt.Errorf("the policy is changed, but a sandbox may still have the files: %w", err)
	}
	s.Ended = true
	return nil
}

// AllowRefused grants what a server was refused, if one click may do that.
func AllowRefused(ctx context.Context, dir state.Dir, r history.ServerRefusal) error {
	rules, err := installer.New(dir).Rules()
	if err != nil {
		return err
	}
	return history.Allow(ctx, dir, rules, r.Server, r.Refusal)
}

// Unlisted returns the hosts that a server has reached, and would lose on its allowlist after a valid change.
// more says that it has reached others, which were not recorded.
func Unlisted(dir state.Dir, name string, change policy.Change) (hosts []network.Host, more bool, err error) {
	p, err := policy.Effective(dir, name)
	if err != nil {
		return nil, false, err
	}
	past, err := history.Read(dir, name)
	given, _ := network.ParseAll(change.Hosts)
	p.Hosts = append(p.Hosts, given...)
	return past.Unlisted(p), past.More, err
}

// Review returns the changes to a server's tools that wait for approval, which its Approve gives. An unknown name
// is an error, and not a server with nothing to approve.
func Review(dir state.Dir, name string) (*pins.Review, error) {
	if err := launch.CheckName(name); err != nil {
		return nil, err
	}
	review, err := pins.Pending(dir, name)
	if err == nil && review.Empty() {
		_, err = policy.Load(dir, name)
	}
	return review, err
}
