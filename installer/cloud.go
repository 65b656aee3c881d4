package installer

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
)

// cloudFlags returns the entry's flags if they themselves put it on E2B, and otherwise nil. Such an entry passes
// on only the variables that its flags name, since it may hold the user's E2B key beside them.
func (s *Server) cloudFlags() *launch.Run {
	switch {
	case s.conversion != nil && s.conversion.Err == nil:
		return &s.conversion.Written
	case s.prefix != nil && s.prefix.run.InCloud():
		return &s.prefix.run
	}
	return nil
}

// readCloudLaunch corrects what was read of the launch of an entry with cloudFlags. command is the server's own.
func (s *Server) readCloudLaunch(command []string) {
	if s.conversion != nil && s.conversion.Err != nil {
		s.unfit = s.conversion.Err
	}
	if run := s.cloudFlags(); run != nil {
		s.wants.Command, s.unfit = (&launch.Run{Backend: backend.E2B, Command: command}).ParseCommand("")
		s.wants.Env = maps.Clone(s.wants.Env)
		maps.DeleteFunc(s.wants.Env, func(key, _ string) bool { return !slices.Contains(run.EnvKeys(), key) })
	}
}

// otherCloud objects to an entry that chooses the service which stands for E2B, or returns "".
func (s *Server) otherCloud() string {
	for _, key := range []string{"E2B_API_URL", "E2B_SANDBOX_URL", "E2B_DOMAIN"} {
		if run := s.cloudFlags(); run != nil && slices.Contains(s.entry.EnvKeys(), key) && !slices.Contains(run.EnvKeys(), key) {
			return key + " in its env chooses who runs its sandbox; if that service is yours, run mcp-sandbox login e2b with it set, and remove it from the entry"
		}
	}
	return ""
}

// place moves a step's server to E2B if the user asks for that and it can work there, and else says why it stays.
func (p *planner) place(step *Step) {
	s, to := step.server, step.policy
	if s.conversion != nil || s.sound && s.cloudFlags() != nil {
		to.SetBackend(backend.E2B)
		if backend.ChosenLocal(p.Backend) {
			step.Notes = append(step.Notes, "it stays on E2B, as its entry says --backend e2b")
		}
		return
	}
	asked := p.Backend
	if asked == "" && to.Backend == "" {
		settings, _ := p.state.Settings() // the scan has read them
		asked = settings.Backend
	}
	if backend.TraitsOf(asked).Local || to.Backend == asked {
		return
	}
	why := cmp.Or(to.StaysLocal(s.wants.Command), step.ceiling.RefuseBackend(asked))
	if s.sound {
		flags := s.prefix.run
		if backend.ChosenLocal(flags.Backend) || flags.Image+flags.Runtime != "" || len(flags.Secrets) > 0 {
			why = errors.New("its entry's flags need a local backend")
		}
	}
	if why != nil {
		step.staysLocal = true
		step.Notes = append(step.Notes, s.scrub("not moved to E2B: "+why.Error()))
		return
	}
	if len(to.Secrets) > 0 {
		step.Notes = append(step.Notes, "on E2B its secrets enter the sandbox, which a local backend would keep them out of")
	}
	to.SetBackend(asked)
}

// withholds reports whether a variable of the entry stays out of run, its new flags.
func (s *Server) withholds(run launch.Run, key string) bool {
	flags := s.cloudFlags()
	return flags != nil && (run.InCloud() || !slices.Contains(flags.EnvKeys(), key))
}

// cloudPrint keeps an entry with cloudFlags from sharing a policy with one that has others, or none.
func (s *Server) cloudPrint() []string {
	if run := s.cloudFlags(); run != nil {
		return slices.Concat([]string{backend.E2B, run.Template, run.Setup, run.TTL.String()}, run.Copies, run.EnvKeys())
	}
	return nil
}
