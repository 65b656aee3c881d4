package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox/userdata"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/plain"
)

func (in *Installer) userData(name string, p *policy.Policy, s *Server) (userdata.UserData, error) {
	m, err := machine.New(in.state, in.environ)
	return userdata.Of(m, name, p, s.wants.Command), err
}

// keepsLogins reports whether a server that the user is taking into a sandbox keeps the logins that it has stored.
func (p *planner) keepsLogins(s *Server) bool {
	// An entry that is added may be a stranger's, who could have it send the login elsewhere.
	if added := p.system.Drafts != nil; added || p.ByGuard || p.Strict || s.prefix != nil || s.conversion != nil {
		return false
	}
	m, err := machine.New(p.state, p.environ)
	return err == nil && userdata.HadItsLogins(m, s.wants.Command)
}

// copyIn gives the step's server what it has stored outside its sandbox.
func (m *sandboxAll) copyIn(ctx context.Context, step *Step) error {
	if len(step.policy.Carry) == 0 || step.Result == Unchanged || step.barred {
		return nil
	}
	userData, err := m.userData(step.Policy, step.policy.Under(step.ceiling), step.server)
	if err != nil {
		return err
	}
	userData.WithLogins = step.server.wants.KeepsLogins
	copied, err := userData.In(ctx)
	for _, pair := range copied.Items {
		step.Notes = append(step.Notes, fmt.Sprintf("copied its data from %s, which stays as it is", pair.Original))
	}
	if len(copied.Logins) > 0 {
		step.Notes = append(step.Notes, "that includes what seem to be credentials, which it could read until now: "+strings.Join(plain.Few(copied.Logins, 3), ", "))
	}
	for _, pair := range copied.Clashes {
		step.Notes = append(step.Notes, fmt.Sprintf("its data has changed both in %s and in %s; it uses the second", pair.Original, pair.Copy))
	}
	if err != nil { // it is sandboxed all the same, or a server could stay out by spoiling its data
		step.Notes = append(step.Notes, hint.Text(err))
	}
	return ctx.Err()
}

// noteNewerData says where a restored server has left data that it will no longer find.
func (u undoer) noteNewerData(ctx context.Context, f *FilePlan) {
	for _, step := range f.Steps {
		s := step.server
		if step.Result != Restored || s.policy == nil || len(s.policy.Carry) == 0 {
			continue
		}
		userData, err := u.userData(s.Policy, s.policy, s)
		var newer []userdata.Pair
		if err == nil {
			newer, err = userData.Newer(ctx)
		}
		if err != nil {
			step.Notes = append(step.Notes, hint.Text(err))
		}
		for _, pair := range newer {
			note := "what it stored in its sandbox is in " + pair.Copy
			if pair.Original != "" {
				note += fmt.Sprintf(" (to copy that over %s: mcp-sandbox undo --copy-back %s)", pair.Original, shellName(s.Name))
			}
			step.Notes = append(step.Notes, note)
		}
	}
}

// CopyBack copies what the selected servers stored in their sandboxes over what they had before, which it backs
// up. It works for entries that are no longer sandboxed too. It returns a line for each thing that it did.
// One server that fails does not stop the others.
func (in *Installer) CopyBack(ctx context.Context, sel Selection) (done []string, err error) {
	sc, report, unlock, err := in.begin(ctx, sel, false)
	if err != nil {
		return nil, err
	}
	defer unlock()
	names := sc.newNames()
	for _, s := range report.servers() {
		name := cmp.Or(s.Policy, names.Of(s.launchPrint()))
		if !sel.has(s) || name == "" {
			continue
		}
		lines, failed := in.copyBack(ctx, name, s)
		done, err = append(done, lines...), errors.Join(err, failed)
	}
	return done, err
}

// copyBack is CopyBack for one server, whose policy has that name.
func (in *Installer) copyBack(ctx context.Context, name string, s *Server) (done []string, err error) {
	p, err := policy.Load(in.state, name)
	if errors.Is(err, policy.ErrNone) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	userData, err := in.userData(name, p, s)
	if err != nil {
		return nil, err
	}
	copied, backup, err := userData.Back(ctx)
	for _, pair := range copied {
		done = append(done, fmt.Sprintf("%s: copied %s to %s", s.Name, pair.Copy, pair.Original))
	}
	if backup != "" {
		done = append(done, fmt.Sprintf("%s: what that replaced is in %s", s.Name, backup))
	}
	return done, err
}
