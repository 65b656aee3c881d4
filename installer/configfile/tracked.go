package configfile

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/internal/lazy"
	"mcp-sandbox/internal/peek"
)

// Tracked reports whether git tracks a file or, for a link, the file behind it.
func Tracked(path string) bool {
	target, err := peek.Real(path)
	return gitTracks(path) || err == nil && target != path && gitTracks(target)
}

// gitTracks is also true in a repository that git cannot or will not read, since the file may well be tracked.
func gitTracks(path string) bool {
	dir := filepath.Dir(path)
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			break
		}
		if at == filepath.Dir(at) {
			return false
		}
	}
	return gitStatus(dir, "--literal-pathspecs", "ls-files", "--error-unmatch", "--", filepath.Base(path)) != 1
}

// Ignored reports whether git would pass over a file at path.
func Ignored(path string) bool {
	return gitStatus(filepath.Dir(path), "check-ignore", "--quiet", "--", filepath.Base(path)) == 0
}

// gitStatus returns git's exit status, or -1.
func gitStatus(dir string, args ...string) int {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	// A repository's own settings can name a monitor program, which listing its files would run.
	git := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor=false"}, args...)...)
	git.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	_ = git.Run()
	return git.ProcessState.ExitCode()
}

var syncedFolder = lazy.Regexp(`(?i)[/\\](\.?dotfiles|Dropbox|OneDrive[^/\\]*|Google Drive|Nextcloud|Sync|Mobile Documents|CloudStorage)[/\\]`)

// LooksSynced reports whether a user's config seems to reach other machines.
func LooksSynced(path string) bool {
	target, _ := peek.Real(path)
	return syncedFolder().MatchString(target) || Tracked(path)
}
