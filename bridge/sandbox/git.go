package sandbox

import (
	"context"
	"os/exec"
	"strings"
	"time"

	"mcp-sandbox/bridge/policy"
)

// planCommitter gives a server that can commit the user's name and address, and nothing else of git's settings.
func (s *site) planCommitter(ctx context.Context, p *plan, view *policy.View) {
	repository := view.Repository()
	if repository == "" {
		return
	}
	git := findProgram("git", s.machine.pathFolders())
	for _, field := range []string{"name", "email"} {
		value := s.machine.gitSetting(ctx, git, repository, "user."+field)
		for _, role := range []string{"AUTHOR", "COMMITTER"} {
			key := "GIT_" + role + "_" + strings.ToUpper(field)
			if _, own := p.env[key]; !own && value != "" {
				p.env[key] = value
			}
		}
	}
}

// gitSetting asks the user's git, as includes can make a setting depend on the repository. Reading a setting
// runs nothing that the repository's config names.
func (m *machine) gitSetting(ctx context.Context, git, repository, key string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, git, "--no-pager", "-C", repository, "config", "--get", key)
	cmd.Env = []string{"HOME=" + m.dir.Home}
	for _, key := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SYSTEMROOT"} {
		if value := m.getenv(key); value != "" {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
	}
	out, _ := cmd.Output() // without one, git in the sandbox says what is missing
	return strings.TrimSpace(string(out))
}
