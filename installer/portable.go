package installer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/installer/executable"
	"mcp-sandbox/internal/hint"
)

// A portable entry reaches other machines, where a policy of its name may be another server's. So its flags choose no
// policy. It has the one that sandbox-all gave it on this machine, or else one of its own that holds it to its project.

// isPortable reports whether the server's policy depends on where its entry is, and not on its flags. That is so too where
// an override stands for the same entry in another checkout.
func (s *Server) isPortable() bool {
	return s.prefix != nil && s.prefix.run.Portable || s.entry.Override != nil && s.entry.Override.Shared
}

// noProject stands for the project of a portable entry in the user's config, until sandbox-all approves that. It never exists.
func (in *Installer) noProject() string { return in.state.Path("unapproved") }

// placePortable finds the policy of a portable entry.
func (sc *scanner) placePortable(s *Server) {
	// A project's entry keeps its policy through changes, as that holds it to its project already.
	if past := sc.record.past(s); past.Sandboxed && (s.file.Project != "" || past.Approved == s.launchPrint()) {
		if p, err := sc.stored(past.Policy); p != nil || err != nil {
			s.Policy = past.Policy
			return
		}
	}
	own := []string{s.file.Path, s.entry.Section, s.Name, s.wants.Installs().Identity()}
	if s.file.Project == "" {
		own = append(own, s.launchPrint()) // approval widens this policy, which a later entry must not find
	}
	s.Policy = launch.SafeName(s.Name) + "-" + fingerprint(own)[:12]
	s.unapproved, s.wants.Project = true, cmp.Or(s.file.Project, sc.noProject())
}

// approve has the step give an unapproved entry what any other in its file gets. Its policy stays, with its private home.
func (p *planner) approve(step *Step) {
	s := step.server
	if !s.unapproved {
		return
	}
	s.wants.Project = s.file.Project
	if s.policy != nil {
		s.policy = clonePolicy(s.policy)
		s.policy.Project = s.file.Project
		fresh, _ := policy.Infer(p.rules, s.wants, p.Strict)
		s.added = append(s.added, s.policy.TakeIn(fresh)...)
		p.policies[s.Policy] = s.policy
	}
}

// portableCommand returns the command of the step's entry in a form for any machine.
func (p *planner) portableCommand(step *Step) ([]string, error) {
	s, run := step.server, step.run
	if run.Name, run.Portable = launch.SafeName(s.Name), true; s.prefix != nil && s.prefix.run.Portable {
		run.Name = s.prefix.run.Name
	}
	switch {
	case run.State != "":
		return nil, errors.New("it sets HOME, so its entry must name this machine's state folder")
	case len(run.Mounts)+len(run.Copies) > 0 || run.Trace != "" || run.InCloud():
		return nil, errors.New("its flags for paths or for E2B hold only on this machine")
	}
	if _, err := p.Executable().ByName(s.file.Project, s.entry.EnvKeys(), p.record.Programs); err != nil {
		return nil, err
	}
	return append([]string{executable.Name}, run.Args()...), nil
}

// portableRemark says what the user should know of a portable entry that is sandboxed, or returns "".
func (sc *scanner) portableRemark(s *Server) string {
	var remarks []string
	if s.unapproved && s.file.Project == "" {
		remarks = append(remarks, "it gets no path and no local address until sandbox-all approves it on this machine")
	}
	return strings.Join(append(remarks, sc.shortPath(s)...), "; ")
}

// shortPath warns that a graphical client may not find the program.
func (sc *scanner) shortPath(s *Server) []string {
	if s.file.Client.InTerminal || sc.Executable().Everywhere() {
		return nil
	}
	return []string{fmt.Sprintf("if %s does not find %s, as its PATH can be short, link that into /usr/local/bin", s.file.Client.Name, executable.Name)}
}

// unknownPortable stands for the entry of a portable launch that no config has. Nothing tells whose it is, so it gets no project at all.
func (sc *scanner) unknownPortable(run launch.Run, args []string, env map[string]string) *Server {
	s := &Server{Policy: launch.SafeName(run.Name) + "-" + fingerprint(args)[:12]}
	s.wants.Command, s.unfit = run.ParseCommand(sc.system.OS)
	s.wants.Env, s.wants.Project, s.unapproved = env, sc.noProject(), true
	return s
}

// lend has a launch run under a portable entry's policy, which it makes at an unapproved one's first launch.
func (sc *scanner) lend(ctx context.Context, request *sandbox.Request, s *Server) error {
	request.Run.Name = s.Policy
	if !s.unapproved {
		return nil
	}
	if s.wants.Project == sc.noProject() {
		request.Dir = sc.noProject()
	}
	if s.unfit != nil {
		return s.unfit
	}
	var earlier *policy.Policy
	if s.entry != nil {
		earlier, _ = sc.stored(sc.record.past(s).Policy) // scan reports one that cannot be read
	}
	_, err := policy.Update(ctx, sc.state, s.Policy, func(p *policy.Policy) (_ *policy.Policy, err error) {
		if p == nil {
			if p, _, err = policy.FromFlags(sc.rules, request.Run, s.wants); err != nil {
				return nil, err
			}
			if p.SupportGit(); earlier != nil {
				p.Inherit(sc.rules, earlier, nil)
			}
		}
		return p, nil
	})
	return hint.Default(err, "mcp-sandbox sandbox-all approves the entry on this machine")
}

// teamsOwn reports whether an entry was made portable elsewhere and came through git, so that it is not this user's to undo.
func (sc *scanner) teamsOwn(s *Server) bool {
	return s.prefix.byName() && !sc.record.past(s).MadePortable && sc.isTracked(s.file)
}
