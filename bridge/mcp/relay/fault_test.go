package relay

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"mcp-sandbox/internal/hint"
)

func TestAModelIsToldOnlyTheNextStepsThatAreMarkedForIt(t *testing.T) {
	no := errors.New("no")
	for err, told := range map[error]bool{
		hint.With(no, "mcp-sandbox resume"):                                false,
		hint.With(no, "remove that file, and its tools are pinned anew"):   false,
		hint.With(hint.Harmless(no, "try again"), "set pins = 'warn'"):     false,
		hint.Harmless(no, "use the mcp-sandbox that started it"):           true,
		fmt.Errorf("twice: %w", hint.Harmless(no, "try again; then wait")): true,
	} {
		for _, method := range []string{methodCall, methodTools, methodInitialize} {
			for _, code := range []int{codeNoStart, codeLost, codeStopped} {
				got := string((&fault{code, err}).answer(&call{id: "1", method: method}, notRun))
				if strings.Contains(got, hint.Of(err)) != told || strings.Contains(got, "only the user can change this") == told {
					t.Errorf("%s got %s", method, got)
				}
			}
		}
	}
}
