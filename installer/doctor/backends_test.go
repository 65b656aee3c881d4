package doctor

import (
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

func TestAnUnusedExperimentalBackendIsNamedOnItsSystemAndNotRun(t *testing.T) {
	dir := state.In(t.TempDir())
	m, err := machine.New(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	checks := doctor{}.unused(t.Context(), m, backend.Seatbelt, "darwin")
	if len(checks) != 1 || checks[0].Part != "seatbelt (experimental)" || checks[0].Detail != "not tried, as no server uses it" || peek.Exists(dir.Path("scratch")) {
		t.Errorf("a Mac gets %+v", checks)
	}
	if checks := (doctor{}).unused(t.Context(), m, backend.Seatbelt, "linux"); checks != nil {
		t.Errorf("Linux gets %+v", checks)
	}
}
