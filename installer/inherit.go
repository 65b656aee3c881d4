package installer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/lazy"
)

// This file finds the policies that an entry had before or shares a name with, so that what the user took from them stays away.

// inherit narrows the step's policy, whichever way that was chosen, and reports whether it did. fresh is the entry's
// policy as inferred now.
func (p *planner) inherit(step *Step, fresh *policy.Policy) (narrowed bool, err error) {
	s, past := step.server, p.record.past(step.server).Policy
	take := func(name string, old *policy.Policy) {
		if taken := step.policy.Inherit(p.rules, old, fresh.Shares); len(taken) > 0 {
			narrowed = true
			step.Notes = append(step.Notes, s.scrub(fmt.Sprintf("it keeps what you set for %s: %s (hint: mcp-sandbox allow %s gives access back)",
				name, strings.Join(taken, ", "), step.Policy)))
		}
	}
	named := false
	for _, name := range slices.Compact([]string{s.Policy, past, step.Policy}) {
		old, err := p.stored(name)
		if err != nil {
			return false, err
		}
		if old == nil {
			continue
		}
		if name == s.Policy {
			named = true
			if flag := s.prefix.run.Net; !s.sound && flag != "" && old.Net.Exceeds(flag) {
				old.Net = flag // a repair drops the flag
			}
		}
		take(name, old)
	}
	if named {
		return narrowed, nil
	}
	all, err := p.relatives()
	if err != nil {
		return false, err
	}
	// A policy that another entry runs under has had each denial that was meant for it.
	var namesakes []string
	if past == "" && !all.inUse[step.Policy] {
		namesakes = all.byName[strings.ToLower(s.Name)]
		namesakes = slices.Concat(namesakes, all.unclaimed[strings.ToLower(launch.SafeName(s.Name))])
	}
	for _, name := range slices.Concat(namesakes, all.left) {
		switch old, err := p.stored(name); {
		case err != nil:
			step.Notes = append(step.Notes, fmt.Sprintf("it lacks any denials of %s: %s", name, hint.Text(err)))
		case old != nil && (slices.Contains(namesakes, name) || old.Resembles(fresh)):
			take(name, old)
		}
	}
	return narrowed, nil
}

// flagsSuffice reports whether an entry that was sandboxed by hand, and has no policy, has no denials to inherit either.
func (p *planner) flagsSuffice(s *Server) bool {
	trial := newStep(s)
	if trial.policy, _, _ = policy.FromFlags(p.rules, s.prefix.run, s.wants); trial.policy == nil {
		return true
	}
	narrowed, err := p.inherit(trial, clonePolicy(trial.policy))
	return !narrowed && err == nil
}

// stored reads a policy. It is nil if there is none of that name.
func (sc *scanner) stored(name string) (*policy.Policy, error) {
	if name == "" {
		return nil, nil
	}
	p, err := policy.Load(sc.state, name)
	if errors.Is(err, policy.ErrNone) {
		return nil, nil
	}
	return p, err
}

// relatives are the policies that may have been made for an entry whose flags name none. Keys are in lower case.
type relatives struct {
	inUse     map[string]bool
	byName    map[string][]string // by the name of an entry that has or had them
	unclaimed map[string][]string // those that no entry is known to have had, by their name without its number
	left      []string            // by entries that are gone, and so may have been renamed
}

var numbered = lazy.Regexp(`-\d+$`)

func (p *planner) relatives() (*relatives, error) {
	if p.related != nil {
		return p.related, nil
	}
	all := &relatives{inUse: map[string]bool{}, byName: map[string][]string{}, unclaimed: map[string][]string{}}
	stored := policy.Names(p.state)
	if len(stored) == 0 {
		p.related = all
		return all, nil
	}
	report, err := p.scan(Selection{})
	if err != nil {
		return nil, err
	}
	claimed, present, inFile := map[string]bool{}, map[entryID]bool{}, map[[2]string]bool{}
	claim := func(entry, name string) {
		if key := strings.ToLower(entry); name != "" && !slices.Contains(all.byName[key], name) {
			all.byName[key], claimed[name] = append(all.byName[key], name), true
		}
	}
	for _, s := range report.servers() {
		if s.orphan { // it stands for an entry that is gone
			continue
		}
		present[s.id()], inFile[[2]string{s.file.Path, s.Policy}] = true, true
		all.inUse[s.Policy] = all.inUse[s.Policy] || s.policy != nil
		claim(s.Name, s.Policy)
	}
	for _, h := range p.record.Entries {
		claim(h.Name, h.Policy)
		for _, name := range h.Earlier {
			claimed[name] = true
		}
		if h.Policy != "" && !present[entryID{h.Path, h.Section, h.Name}] && !inFile[[2]string{h.Path, h.Policy}] {
			all.left = append(all.left, h.Policy)
		}
	}
	for _, name := range stored {
		if key := strings.ToLower(name); !claimed[name] {
			for _, key := range slices.Compact([]string{key, numbered().ReplaceAllString(key, "")}) {
				all.unclaimed[key] = append(all.unclaimed[key], name)
			}
		}
	}
	p.related = all
	return all, nil
}

// lapsed says what an entry with sound flags has got back by leaving the policy that it was given, or returns "".
func (sc *scanner) lapsed(s *Server) string {
	past := sc.record.past(s).Policy
	if past == s.Policy || s.entry.Inherits() {
		return ""
	}
	old, _ := sc.stored(past) // sandbox-all and doctor report one that cannot be read
	now := s.policy
	if old != nil && now == nil {
		now, _, _ = policy.FromFlags(sc.rules, s.prefix.run, s.wants)
	}
	if old == nil || now == nil {
		return ""
	}
	if taken := clonePolicy(now).Inherit(sc.rules, old, nil); len(taken) > 0 {
		return fmt.Sprintf("it has left the policy %s, and what you set there does not hold: %s", past, strings.Join(taken, ", "))
	}
	return ""
}

// Namesakes is all that the user may mean by a server's name.
type Namesakes struct {
	// Policies are the stored one of that name, and those of the entries that have the name or have outgrown its policy.
	Policies []string
	// Beyond describes those of the entries that run under no stored policy.
	Beyond []string
	// InUse says that some entry runs under the policy of that very name.
	InUse bool
}

// Successors returns the policies that entries of this name have now, if no entry has the policy of that name. It reads the configs
// only if the record shows an entry that could have one.
func (in *Installer) Successors(name string) []string {
	rec, err := in.loadRecord()
	if err != nil || !slices.ContainsFunc(rec.Entries, func(h *history) bool {
		return h.Policy != name && (strings.EqualFold(h.Name, name) || slices.Contains(h.Earlier, name))
	}) {
		return nil // scan reports the error
	}
	namesakes, err := in.Namesakes(name)
	if err != nil || namesakes.InUse {
		return nil
	}
	return slices.DeleteFunc(namesakes.Policies, func(other string) bool { return other == name })
}

// Namesakes looks through every config. The result is usable even with an error.
func (in *Installer) Namesakes(name string) (Namesakes, error) {
	var found Namesakes
	stored := policy.Names(in.state)
	add := func(name string) bool {
		exists := slices.Contains(stored, name)
		if exists && !slices.Contains(found.Policies, name) {
			found.Policies = append(found.Policies, name)
		}
		return exists
	}
	add(name)
	sc, report, err := in.firstScan(Selection{})
	if err != nil {
		return found, err
	}
	names := []string{name}
	for _, s := range report.servers() {
		if found.InUse = found.InUse || s.Policy == name; s.Policy == name && launch.SafeName(s.Name) == name {
			names = append(names, s.Name)
		}
	}
	meant := func(entry string, h history) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, entry) }) || !found.InUse && slices.Contains(h.Earlier, name)
	}
	for _, f := range report.Files {
		for _, s := range f.Servers {
			past := sc.record.past(s)
			if s.Status == Remote || !meant(s.Name, past) {
				continue
			}
			if add(cmp.Or(past.Policy, s.Policy)); !add(s.Policy) {
				found.Beyond = append(found.Beyond, fmt.Sprintf("%s in %s", s.Name, f.Path))
			}
		}
		for _, h := range sc.record.Entries {
			if f.Error != "" && h.Path == f.Path && meant(h.Name, *h) {
				add(h.Policy)
			}
		}
	}
	return found, nil
}
