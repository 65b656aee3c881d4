package history

import (
	"slices"
	"strings"
	"testing"

	"mcp-sandbox/bridge/policy"
)

func TestARefusalsChangeIsItsCommand(t *testing.T) {
	for _, b := range []Refusal{
		{Kind: Host, Grant: "a.test"}, {Kind: Page, Grant: "a.test"}, {Kind: OwnPage, Grant: "localhost"}, {Kind: Listen, Grant: "80"},
		{Kind: Variable, Grant: "KEY"}, {Kind: Path, Grant: "/a"}, {Kind: Path, Grant: "/a", Project: true}, {Kind: Path},
		{Kind: Path, Grant: "/a", ReadOnly: true, WithHost: "localhost:1", WithPath: "/b", WithProject: true},
	} {
		c := b.Change()
		var got []string
		for flag, values := range map[string][]string{"host": c.Hosts, "path": c.Paths, "listen": c.Listen, "env": c.Env} {
			for _, value := range values {
				got = append(got, flag+" "+value)
			}
		}
		for flag, set := range map[string]bool{"sign-in": c.SignIn, "own-pages": c.OwnPages, "project": c.Project == policy.Write} {
			if set {
				got = append(got, flag)
			}
		}
		if want := strings.Split(b.Command("name"), " --")[1:]; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("%+v: the change has %q, and the command %q", b, got, want)
		}
	}
}
