//go:build unix

package installer

import (
	"crypto/sha512"
	"fmt"
	"testing"

	"mcp-sandbox/internal/peek"
)

func TestALoginIsCopiedOnlyForWhatHasRunOutsideAndOnTheUsersWord(t *testing.T) {
	t.Parallel()
	const login = ".config/acme-mcp/tokens.json"
	for name, c := range map[string]struct {
		entry   string
		options Options
		copied  bool
	}{
		"as it ran":        {entry: npx("s", "acme-mcp"), copied: true},
		"by the guard":     {entry: npx("s", "acme-mcp"), options: Options{ByGuard: true}},
		"in a dry run":     {entry: npx("s", "acme-mcp"), options: Options{DryRun: true}},
		"another scope":    {entry: npx("s", "@other/acme-mcp")},
		"another registry": {entry: npx("s", "acme-mcp", `"env": {"npm_config_registry": "https://other.test"}`)},
		"from the cloud":   {entry: `"s": {"command": "npx", "args": ["-y", "mcp-sandbox", "run", "--", "npx", "-y", "acme-mcp"]}`},
		"with other code":  {entry: npx("s", "acme-mcp", `"env": {"NODE_OPTIONS": "--require x"}`)},
	} {
		d := newHome(t)
		d.put(fmt.Sprintf(".npm/_npx/%.8x/node_modules/acme-mcp/package.json", sha512.Sum512([]byte("acme-mcp"))), "{}")
		d.put(login, "{}")
		d.put(codeFile, servers(c.entry))
		d.results(d.sandboxAll(c.options), Rewritten)
		if got := peek.Exists(d.state.Path("homes", "s", login)); got != c.copied {
			t.Errorf("%s: copied is %v", name, got)
		}
	}
}
