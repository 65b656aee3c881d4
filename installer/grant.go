package installer

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
)

// choosePolicy gives the step a name, and the policy that is to be stored under it.
func (p *planner) choosePolicy(step *Step, fresh *policy.Policy) error {
	s := step.server
	from := s.policy
	switch {
	case s.conversion != nil:
		return p.convert(step)
	case s.policy != nil && len(s.added) == 0:
	case s.entry.Inherits():
		step.Policy, from = p.names.Own(s.toName()), nil
	case s.policy != nil:
		past := p.record.past(s)
		step.Policy = p.names.Keep(s.toName(), s.Policy, past.Sandboxed && past.Policy == s.Policy)
	case s.sound && s.file.Project == "" && !s.unapproved:
		return p.adoptFlags(step)
	default:
		step.Policy = p.names.Own(s.toName())
	}
	if p.policies[step.Policy] == nil {
		stored, err := p.stored(step.Policy)
		if err != nil {
			return err
		}
		p.policies[step.Policy] = clonePolicy(cmp.Or(stored, from, fresh))
	}
	step.policy = p.policies[step.Policy]
	if s.entry.Follows() {
		step.policy.FollowPlugin(s.wants)
	}
	// A plugin changes with no act of the user's, so only their own sandbox-all grants what it has come to name.
	if (s.policy == nil || len(s.added) > 0) && (!p.ByGuard || !s.entry.Follows()) {
		step.policy.TakeIn(fresh)
	}
	if !p.ByGuard {
		step.policy.TakeOwnFiles(fresh)
	}
	if step.policy.Refresh(fresh) {
		step.Notes = append(step.Notes, "its network is narrowed to what it is known to need")
	}
	p.override(step.policy)
	return nil
}

// adoptFlags stores the policy that an entry sandboxed by hand would get from its flags.
func (p *planner) adoptFlags(step *Step) (err error) {
	s := step.server
	if step.policy, _, err = policy.FromFlags(p.rules, s.prefix.run, s.wants); err != nil {
		return err
	}
	if step.policy.Backend = s.prefix.run.Backend; !backend.Chosen(step.policy.Backend) {
		step.policy.Backend = ""
	}
	if step.Policy == "" || p.policies[step.Policy] != nil {
		step.Policy = p.names.Own(s.toName())
	}
	p.policies[step.Policy] = step.policy
	p.override(step.policy)
	return nil
}

// convert gives a converted entry the policy that its flags ask for, or the one that it had before an undo.
func (p *planner) convert(step *Step) (err error) {
	s := step.server
	step.Policy = p.names.Own(s.toName())
	run := s.conversion.Meant
	run.Name = step.Policy
	if step.policy = p.policies[step.Policy]; step.policy == nil {
		if step.policy, err = policy.Load(p.state, step.Policy); errors.Is(err, policy.ErrNone) {
			step.policy, _, err = policy.FromFlags(p.rules, run, s.wants)
		}
		if err != nil {
			return err
		}
		p.policies[step.Policy] = step.policy
	}
	p.override(step.policy)
	step.Notes = append(step.Notes, "converted from the TypeScript mcp-sandbox, and still on E2B")
	if _, inConfig := s.entry.Env["E2B_API_KEY"]; inConfig {
		step.Notes = append(step.Notes, "its config holds E2B_API_KEY; after mcp-sandbox login e2b you can remove that, and the kill switch works without the client")
	}
	if !harmlessTrace(run.Trace) {
		step.Notes = append(step.Notes, "its trace now goes to "+run.Trace+".jsonl")
	}
	return nil
}

// override applies the user's options, to an old policy too.
func (p *planner) override(to *policy.Policy) {
	asked := p.Backend
	if !backend.Chosen(asked) && p.Image+p.Runtime != "" {
		asked = backend.Container
	}
	switch {
	case backend.TraitsOf(asked).Images:
		to.Backend, to.Image, to.Runtime = asked, cmp.Or(p.Image, to.Image), cmp.Or(p.Runtime, to.Runtime)
	case backend.ChosenLocal(asked):
		to.Backend, to.Image, to.Runtime = asked, "", ""
	}
	if p.Strict {
		to.Pins = policy.PinStrict
	}
	if p.Strict && to.Net == network.Public {
		to.Net = network.Allowlist
		if len(to.Hosts)+len(to.PublicHosts) == 0 && !to.VariableHosts {
			to.Net = network.None
		}
	}
}

// flags returns the entry's flags: those it has if they are sound, with what it lacks.
func (p *planner) flags(step *Step) launch.Run {
	s := step.server
	if s.entry.Follows() {
		return p.pluginFlags(step)
	}
	run := launch.Run{Client: s.file.Client.ID, Env: s.assignments()}
	if s.sound {
		run = s.prefix.run
	} else if s.conversion != nil {
		run = s.conversion.Written
		if run.Client = s.file.Client.ID; !harmlessTrace(run.Trace) {
			run.Trace += ".jsonl"
		}
	}
	// What the user has just chosen is in the policy, which would refuse a launch that asks for something else.
	if to := step.policy; to != nil && s.sound && (backend.ChosenLocal(p.Backend) || p.Image+p.Runtime != "") {
		for flag, chosen := range map[*string]string{&run.Backend: to.Backend, &run.Image: to.Image, &run.Runtime: to.Runtime} {
			if *flag != chosen {
				*flag = ""
			}
		}
	}
	run.Name, run.Command, run.Overrides, run.Portable = step.Policy, s.Command, step.mark, false
	if setsHome(s.entry) && run.State == "" {
		run.State = p.state.Root
	}
	had := run.EnvKeys()
	keys := s.entry.EnvKeys()
	if s.entry.Plugin != nil { // with those that its client sets for it
		keys = slices.Sorted(maps.Keys(s.wants.Env))
	}
	for _, key := range keys {
		if !slices.Contains(had, key) && !s.withholds(run, key) && !s.isForeign(key) {
			run.Env = append(slices.Clip(run.Env), key)
		}
	}
	return run
}

// granted reports whether the server has since been given what the rules refuse.
func granted(p *policy.Policy, refusal policy.Refusal) bool {
	return slices.Contains(p.Variables.Fetch, refusal.Value) || refusal.Flag == "--project" && p.OpenProject != "" ||
		slices.ContainsFunc(slices.Concat(p.PluginShares(), p.Shares), func(s policy.Share) bool { return s.Path == refusal.Subject() }) ||
		slices.ContainsFunc(p.Carry, func(c policy.Carry) bool {
			return c.Logins && filepath.Join(p.Home, c.To) == files.Resolve(refusal.Subject())
		}) ||
		slices.ContainsFunc(p.Hosts, func(h network.Host) bool { return h.String() == refusal.Value })
}

// clonePolicy returns a copy that can be added to.
func clonePolicy(p *policy.Policy) *policy.Policy {
	c := *p
	c.Env, c.Shares, c.VariablePaths = slices.Clip(p.Env), slices.Clip(p.Shares), slices.Clip(p.VariablePaths)
	c.Hosts, c.PublicHosts = slices.Clip(p.Hosts), slices.Clip(p.PublicHosts)
	return &c
}

// grantUnnamed gives the step's policy what no entry names: the open project, and what git needs. The guard gives that
// only to a new policy.
func (p *planner) grantUnnamed(step *Step) {
	s, before := step.server, step.policy.ProjectAccess()
	if old, _ := p.stored(step.Policy); p.ByGuard && (old != nil || s.prefix != nil) {
		return
	}
	if !s.file.Client.NoProject {
		step.policy.InferProject(s.wants, p.Strict)
	}
	step.policy.SupportGit()
	switch now := step.policy.ProjectAccess(); {
	case s.policy == nil || now == before:
	case now == policy.Read:
		step.Notes = append(step.Notes, "it now reads the open project (hint: mcp-sandbox deny "+step.Policy+" --project takes that away)")
	default:
		step.Notes = append(step.Notes, "it no longer gets the open project (hint: mcp-sandbox allow "+step.Policy+" --project=ro gives it back)")
	}
}
