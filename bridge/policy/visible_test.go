//go:build unix

package policy

import (
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/internal/state"
)

func TestALackSuggestsWhatTheJobNeedsAndMarksWhatIsRisky(t *testing.T) {
	home := files.Resolve(t.TempDir())
	at := func(name string) string { return filepath.Join(home, name) }
	for _, name := range []string{"shared/.git/config", "notes/a.txt", "top.txt", ".ssh/id", "odd:ro/x", "two\nlines/x",
		"own/.git/HEAD", "own/mcp/s.js", "own/data/a", "repo/.git/HEAD", "repo/part/package.json", "repo/part/src/a.js", "tool/go.mod", "tool/a/b/c.go", ".app/data", ".config/rc", ".config/app/rc", ".token"} {
		if os.MkdirAll(filepath.Dir(at(name)), 0o700) != nil || os.WriteFile(at(name), nil, 0o600) != nil {
			t.Fatal("cannot make", name)
		}
	}
	view, err := NewView(files.NewRules(state.In(home), nil, nil), "s", &Policy{Code: at("own/mcp"), Shares: []Share{{Path: at("shared"), Inferred: true}}}, Invocation{})
	if err != nil {
		t.Fatal(err)
	}
	visible := view.VisiblePaths()
	for _, text := range []string{at("shared/new"), "/no-such-api/users", "notes/a.txt", "/", "words"} {
		if lack := visible.Lacks(text); lack != nil {
			t.Errorf("%s: got %+v", text, lack)
		}
	}
	for text, want := range map[string]Lack{
		"file://" + at("notes/a.txt"): {Grant: at("notes")},
		"~/notes/new/b.txt":           {Grant: at("notes")},
		at("top.txt"):                 {Grant: at("top.txt")},
		at(".ssh/id"):                 {Grant: at(".ssh/id"), Risky: true},
		at("shared/.git/config"):      {Grant: at("shared/.git"), Risky: true},
		at("repo/part/src/a.js"):      {Grant: at("repo")},
		at("tool/a/b"):                {Grant: at("tool")},
		at(".app/data"):               {Grant: at(".app"), Risky: true},
		at(".config/app/rc"):          {Grant: at(".config/app"), Risky: true},
		at(".config/rc"):              {Grant: at(".config/rc"), Risky: true},
		at(".token"):                  {Grant: at(".token"), Risky: true},
		at("own/data/a"):              {Grant: at("own/data/a")},
		at("own"):                     {Grant: at("own"), Risky: true},
		at("missing"):                 {},
		at("odd:ro/x"):                {},
		at("two\nlines/x"):            {},
	} {
		if got := visible.Lacks(text); got == nil || got.Grant != want.Grant || got.Risky != want.Risky {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestFilesSinceTellsWhatWasGivenFromWhatWasTaken(t *testing.T) {
	a, b, readA := Share{Path: "/a"}, Share{Path: "/b"}, Share{Path: "/a", ReadOnly: true}
	browsing := func(denied ...string) Policy {
		return Policy{Backend: backend.Native, Home: "/h", OwnBrowser: new(true), DeniedPaths: denied}
	}
	for i, c := range []struct {
		old, now Policy
		want     Drift
	}{
		{Policy{Shares: []Share{a, b}}, Policy{Shares: []Share{b, a}}, Same},
		{Policy{Shares: []Share{a}}, Policy{Shares: []Share{a}, DeniedPaths: []string{"/b"}}, Same},
		{Policy{Shares: []Share{a}}, Policy{Shares: []Share{a, b}}, Wider},
		{Policy{Shares: []Share{readA}}, Policy{Shares: []Share{a}}, Wider},
		{Policy{Shares: []Share{a}, DeniedPaths: []string{"/a/x"}}, Policy{Shares: []Share{a}}, Wider},
		{Policy{Shares: []Share{a}}, Policy{Shares: []Share{readA}}, Narrower},
		{Policy{Shares: []Share{a}}, Policy{Shares: []Share{b}}, Narrower},
		{Policy{Shares: []Share{a}}, Policy{Shares: []Share{a}, DeniedPaths: []string{"/a/x"}}, Narrower},
		{Policy{VariablePaths: []string{"${x}"}}, Policy{VariablePaths: []string{"${x}"}, DeniedPaths: []string{"/b"}}, Narrower},
		{Policy{Code: "/a"}, Policy{Code: "/a", DeniedPaths: []string{"/a/.env"}}, Narrower},
		{Policy{Copies: []Copy{{Path: "/a"}}}, Policy{Copies: []Copy{{Path: "/a"}}, DeniedPaths: []string{"/a/x"}}, Narrower},
		{browsing(), browsing("/h/.cache/puppeteer/chrome"), Narrower},
		{browsing(), browsing("/h/notes", "**/*.pem"), Same},
		{browsing(), Policy{OwnBrowser: new(false)}, Narrower},
	} {
		old := c.old.Files()
		if got := c.now.FilesSince(&old); got != c.want {
			t.Errorf("case %d: got %d", i, got)
		}
	}
}
