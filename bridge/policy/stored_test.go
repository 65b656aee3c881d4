//go:build unix

package policy

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/bridge/network"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/state"
)

func TestABareNumberInAPolicyIsSeconds(t *testing.T) {
	dir := state.In(t.TempDir())
	load := func(text string) (*Policy, error) {
		if err := atomicfile.Write(Path(dir, "a"), []byte("format = 1\nnet = 'none'\n"+text)); err != nil {
			t.Fatal(err)
		}
		return Load(dir, "a")
	}
	p, err := load("ttl = 3600\nidle = 0\ncall_timeout = 90")
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Times(); got != (Times{time.Hour, DefaultIdle, 90 * time.Second}) {
		t.Errorf("got %+v", got)
	}
	if _, err := load("ttl = -5"); err == nil || !strings.Contains(err.Error(), "is not a duration") {
		t.Errorf("a negative ttl gave %v", err)
	}
}

// A policy on a user's disk is refused, or counts as edited, if these come out differently.
func TestStoredDigestsNeverChange(t *testing.T) {
	h := newHouse(t)
	for line, want := range map[string]string{
		"node -r a --import=b --env-file c -C d /s.js": "node /s.js with 58ecbcf4a2a8, 4d94b42d",
		"node --loader a -p b":                         "node with 6a870fc7816a, 4d94b42d",
		"node -r ./a /s.js":                            "node /s.js with ${code}, 4d94b42d",
		"python3 -X dev -c a":                          "python3 with 0eb5b8d6f81b, 4d94b42d",
		"python3 -m a":                                 "python3 a, 4d94b42d",
		"sh -e -u /s.sh":                               "sh /s.sh with 636cfab1a6d1, 4d94b42d",
		"bash -lc a|b":                                 "bash with 6c2b14bbe61b, 4d94b42d",
		"npx -p a b https://a.test":                    "npm:a as b, 19dd3a90",
	} {
		if p := h.infer(line); p.Program+", "+p.Inferred != want {
			t.Errorf("%s: %s, %s", line, p.Program, p.Inferred)
		}
	}
}

func TestAnUpdateThatChangesNothingKeepsTheUsersComments(t *testing.T) {
	dir := state.In(t.TempDir())
	store := func(logs bool) string {
		_, err := Update(t.Context(), dir, "a", func(p *Policy) (*Policy, error) {
			p = cmp.Or(p, &Policy{Net: network.None})
			p.Logs = &logs
			return p, nil
		})
		text, readErr := os.ReadFile(Path(dir, "a"))
		if err != nil || readErr != nil {
			t.Fatal(err, readErr)
		}
		return string(text)
	}
	commented := "# Zoë asked for this\n" + store(true)
	if err := atomicfile.Write(Path(dir, "a"), []byte(commented)); err != nil {
		t.Fatal(err)
	}
	if got := store(true); got != commented {
		t.Errorf("it was rewritten:\n%s", got)
	}
	if got := store(false); !strings.Contains(got, "logs = false") {
		t.Errorf("a change was not stored:\n%s", got)
	}
}
