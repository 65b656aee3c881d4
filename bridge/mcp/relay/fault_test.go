package relay

import (
	"errors"
	"strings"
	"testing"

	"mcp-sandbox/internal/hint"
)

func TestAModelIsToldNoCommandThatChangesAnything(t *testing.T) {
	for next, kept := range map[string]string{
		"mcp-sandbox resume": "",
		"ask the user to review it in a terminal with: mcp-sandbox approve a":           "",
		"see mcp-sandbox logs a; if it lacks a file, grant that with mcp-sandbox allow": "see mcp-sandbox logs a; ",
		"try again; for longer work use mcp-sandbox extend":                             "try again; ",
		"mcp-sandbox show a, and then mcp-sandbox some-later-command":                   "",
	} {
		for _, method := range []string{methodCall, methodTools, methodInitialize} {
			for _, code := range []int{codeNoStart, codeLost, codeStopped} {
				got := string((&fault{code, hint.With(errors.New("no"), "%s", next)}).answer(&call{id: "1", method: method}, notRun))
				want := "hint: " + kept + "only the user can change this"
				if method == methodInitialize && code != codeStopped {
					want = "hint: " + next
				}
				if !strings.Contains(got, want) || strings.Contains(got, next) != strings.Contains(want, next) {
					t.Errorf("%s got %s, want %q", method, got, want)
				}
			}
		}
	}
}
