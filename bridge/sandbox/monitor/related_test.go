//go:build unix

package monitor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/atomicfile"
)

// withFiles returns the monitor of a user who has those files.
func withFiles(t *testing.T, names string) *kept {
	k := keep(t, policy.Policy{Net: network.None})
	k.have(names)
	return k
}

func (k *kept) have(names string) {
	for name := range strings.FieldsSeq(names) {
		k.must(atomicfile.Write(filepath.Join(k.Rules.Home, name), nil))
	}
}

// offer returns the flags of the newest offer that stands.
func (k *kept) offer() string {
	standing := history.History{Refusals: k.refusals()}.Standing(k.look().policy)
	if len(standing) == 0 {
		return ""
	}
	return strings.NewReplacer("mcp-sandbox allow s ", "", k.Rules.Home, "~").Replace(standing[0].Command("s"))
}

func TestTwoFoldersOfOneProgramAreOneOffer(t *testing.T) {
	for tried, want := range map[string]string{
		".sf/config.json .sfdx/key.json":      "--path ~/.sf --path ~/.sfdx",
		".config/acme/a .local/share/acme/b":  "--path ~/.config/acme --path ~/.local/share/acme",
		".acme/a .jotter/b":                   "--path ~/.jotter",
		".config/gh/a .config/ghostty/b":      "--path ~/.config/ghostty",
		".agents/a .config/agents/b":          "--path ~/.config/agents",
		".config/ssh/a .ssh/id":               "--path ~/.ssh/id:ro",
		".config/acme/a .config/other/acme/b": "--path ~/.config/other/acme",
	} {
		k := withFiles(t, tried)
		for name := range strings.FieldsSeq(tried) {
			k.RefusedPath(wire.Refusal{Path: filepath.Join(k.Rules.Home, name), Rule: wire.Unshared})
		}
		if got := k.offer(); got != want {
			t.Errorf("%s: got %q", tried, got)
		}
		if want == "--path ~/.sf --path ~/.sfdx" {
			k.edit(func(p *policy.Policy) { p.DeniedPaths = []string{filepath.Join(k.Rules.Home, ".sf")} })
			if got := k.offer(); got != "--path ~/.sfdx" {
				t.Errorf("with one of them denied: got %q", got)
			}
		}
	}
}

func TestAServersOwnFolderIsOneOffer(t *testing.T) {
	for _, c := range []struct{ pkg, tried, want string }{
		{"acme-mcp", ".acme/tmp/a/b .acme/tmp/c", "~/.acme"},
		{"@acme/mcp-server", ".config/acme/db/a", "~/.config/acme"},
		{"acme-mode", ".claude/acme-mode/sessions/a .claude/acme-mode/content/b", "~/.claude/acme-mode"},
		{"acme-mcp", ".acme/old/acme/a", "~/.acme"},
		{"@acme/jotter", ".acme/tmp/a", "~/.acme/tmp"},
		{"docker-mcp", ".docker/contexts/a", "~/.docker/contexts"},
		{"aws-mcp", ".aws/sso/a", "~/.aws/sso/a:ro"},
		{"config-mcp", ".config/acme/a", "~/.config/acme"},
		{"claude-mcp", ".claude/projects/a", "~/.claude/projects:ro"},
		{"pdf-tools-mcp", ".claude/skills/pdf-tools/a", "~/.claude/skills/pdf-tools:ro"},
		{"hooks-mcp", ".claude/hooks/a", "~/.claude/hooks:ro"},
		{"acme-mcp", ".config/client/plugin/a", "~/.config/client/plugin:ro"},
		{"linked-mcp", ".linked/data/a", "~/.linked/data"},
	} {
		k := withFiles(t, "bin/docker .linked/a big/a")
		k.must(os.Symlink("../big", filepath.Join(k.Rules.Home, ".linked/data")))
		k.Rules.Configs = []string{filepath.Join(k.Rules.Home, ".config/client/mcp.json")}
		k.have(c.tried)
		k.Policy.Program = "npm:" + c.pkg
		for name := range strings.FieldsSeq(c.tried) {
			k.RefusedPath(wire.Refusal{Path: filepath.Join(k.Rules.Home, name), Rule: wire.Unshared})
		}
		if got := k.offer(); got != "--path "+c.want || len(k.refusals()) != 1 {
			t.Errorf("%+v: got %q of %d offers", c, got, len(k.refusals()))
		}
	}
}

func TestAClientsFolderIsOfferedWritableOnlyAfterAWrite(t *testing.T) {
	k := withFiles(t, ".claude/plans/a")
	for _, want := range []string{"--path ~/.claude/plans:ro", "--path ~/.claude/plans"} {
		k.RefusedPath(wire.Refusal{Path: filepath.Join(k.Rules.Home, ".claude/plans/a"), Rule: wire.Unshared, Writes: !strings.HasSuffix(want, ":ro")})
		if got := k.offer(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAProgramsLoginIsTheFolderThatHasItsName(t *testing.T) {
	for _, c := range []struct{ program, has, want string }{
		{"az", ".azure/a .azcopy/a", ".azure"},
		{"pass", ".password-store/a .azure/a", ""},
		{"gh", ".config/gh/hosts.yml .ghcup/a", ".config/gh"},
		{"aws", ".aws/credentials", ""},
		{"config", ".config/a", ""},
		{"acme", ".acme.json acme/a", ""},
	} {
		k := withFiles(t, c.has)
		if got := strings.TrimPrefix(k.loginOf(c.program), k.Rules.Home+"/"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAServersOwnLogsAndFoldersAreNoNews(t *testing.T) {
	for _, c := range []struct {
		tried         string
		writes, found bool
		news          bool
	}{
		{tried: ".acme", writes: true},
		{tried: ".acme/today.log", writes: true},
		{tried: ".acme/cache/a", found: true},
		{tried: ".acme", found: true, news: true},
		{tried: ".acme/today.log", news: true},
		{tried: ".acme/cache/a", news: true},
		{tried: ".aws/sso/cache", found: true, news: true},
		{tried: ".acme/tasks.json", writes: true, news: true},
		{tried: "notes/today.log", writes: true, news: true},
	} {
		k := withFiles(t, ".acme/today.log .acme/cache/a .acme/tasks.json .aws/sso/cache/a notes/today.log")
		k.RefusedPath(wire.Refusal{Path: filepath.Join(k.Rules.Home, c.tried), Rule: wire.Unshared, Writes: c.writes, Found: c.found})
		if got := k.offer(); (got != "") != c.news {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
