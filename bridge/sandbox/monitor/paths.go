package monitor

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/sandbox/review"
	"mcp-sandbox/internal/plain"
)

// mountAt returns the mount through which the server sees a clean path, if any.
func (m *Monitor) mountAt(inside string) (through policy.Mount) {
	for _, mount := range m.mounts {
		if strings.HasPrefix(inside+"/", mount.Path+"/") && len(mount.Path) > len(through.Path) {
			through = mount
		}
	}
	return through
}

// RefusedPath takes the guest's refusals.
func (m *Monitor) RefusedPath(r wire.Refusal) {
	inside := path.Clean(r.Path)
	through := m.mountAt(inside)
	var lack *policy.Lack
	host := filepath.Join(through.Source, inside[len(through.Path):])
	ruled := r.Rule != wire.Unshared && !through.Rules.None()
	if ruled {
		lack = m.visible.Protects(host)
	}
	switch {
	case lack != nil:
		b := pathRefusal(lack)
		b.ReadOnly = b.Risky && b.Grant == host && !lack.ReadOnly && !r.Writes // a secret file that it only wants to read
		m.refuse(b)
	case ruled && r.Rule == wire.OnTheWay:
		m.refuse(history.Refusal{Kind: history.Path, What: host, Why: "a denied or read-only path runs through it, so it cannot be moved or be a link"})
	default: // it is in no share, which the server's own code is not either
		r.Writes = r.Writes || r.Rule == wire.ReadOnly
		m.lookedUp(r, false)
	}
}

const searchedPaths = "the rules on paths hold when a request is delivered, and not at every moment"

// searchInstead is for a plan whose sandbox cannot check the server's calls, for the reason given. It has mounts take the
// place of the plan's rules, and the shares searched around each request.
func (m *Monitor) searchInstead(p *plan.Plan, why string) error {
	m.unchecked, p.Unchecked = why, true
	m.review, p.Mounts = review.Begin(p.Mounts, m.planted)
	if err := review.RefuseSpellings(p.Mounts, why); err != nil {
		return err
	}
	m.TellOnce("not enforced: " + searchedPaths + " (" + why + ")")
	return nil
}

func (m *Monitor) planted(p review.Planted) {
	if p.MovedTo != "" {
		why := "it appeared during a request, and programs on this machine run code from it, so it was renamed to " + filepath.Base(p.MovedTo)
		m.refuse(history.Refusal{Kind: history.Path, What: p.Path, Why: why})
		return
	}
	if m.holdsSecret(p.Path) {
		p.Path, p.Why = secretPath, "see its folder"
	}
	text := fmt.Sprintf("%s appeared, and was left there (%s); unless you made it, read it before a program runs it", plain.Line(p.Path), plain.Line(p.Why))
	if m.TellOnce(text) && m.Run.Name != "" {
		m.noteFailure(history.NoteAppeared(m.Machine.Dir, m.Run.Name, p.Path))
	}
}

// Review comes before a request is delivered, and after it is answered. working says whether any is then open.
func (m *Monitor) Review(working bool) {
	if m.review != nil {
		m.review.Look(working)
	}
}

// Revoked says why the sandbox must end now. It costs one system call, and two for each share.
func (m *Monitor) Revoked() error {
	if m.visible == nil {
		return m.revokedByPolicy()
	}
	err := m.revokedByPolicy()
	if share, writable := m.visible.Replaced(); writable {
		err = cmp.Or(err, fmt.Errorf("the sandbox was ended, as %s was moved or replaced", plain.Line(share)))
	} else if share != "" {
		m.replaced.Store(true)
	}
	if m.review != nil {
		err = cmp.Or(err, m.review.Stale())
	}
	return err
}

// Outdated says why the sandbox should be replaced in a quiet moment, as of the last call of Revoked.
func (m *Monitor) Outdated() error {
	if m.replaced.Load() {
		return errShareReplaced
	}
	return m.latest().outdated
}

// notePathRules keeps for `show` which promise holds in the sandbox that has just started.
func (m *Monitor) notePathRules() {
	if m.Run.Name != "" && slices.ContainsFunc(m.mounts, policy.Mount.Ruled) {
		now := history.PathRules{Backend: m.Policy.Backend, Runtime: cmp.Or(m.Policy.Runtime, m.Machine.Settings.Runtime), Unchecked: m.unchecked}
		m.noteFailure(history.NotePathRules(m.Machine.Dir, m.Run.Name, now))
	}
}
