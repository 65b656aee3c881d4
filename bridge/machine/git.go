package machine

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// GitSetting asks the user's git, as includes can make a setting depend on the repository. Reading a setting
// runs nothing that the repository's config names.
func (m *Machine) GitSetting(ctx context.Context, repository, key string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, FindProgram("git", m.PathFolders()), "--no-pager", "-C", repository, "config", "--get", key)
	cmd.Env = []string{"HOME=" + m.Dir.Home}
	for _, key := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "SYSTEMROOT"} {
		if value := m.Getenv(key); value != "" {
			cmd.Env = append(cmd.Env, key+"="+value)
		}
	}
	out, _ := cmd.Output() // without one, git in the sandbox says what is missing
	return strings.TrimSpace(string(out))
}
