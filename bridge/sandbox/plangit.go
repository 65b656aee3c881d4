package sandbox

import (
	"context"
	"strings"

	"mcp-sandbox/bridge/policy"
)

// planCommitter gives a server that can commit the user's name and address, and nothing else of git's settings.
func (s *site) planCommitter(ctx context.Context, p *plan, view *policy.View) {
	repository := view.Repository()
	if repository == "" {
		return
	}
	for _, field := range []string{"name", "email"} {
		value := s.machine.GitSetting(ctx, repository, "user."+field)
		for _, role := range []string{"AUTHOR", "COMMITTER"} {
			key := "GIT_" + role + "_" + strings.ToUpper(field)
			if _, own := p.env[key]; !own && value != "" {
				p.env[key] = value
			}
		}
	}
}
