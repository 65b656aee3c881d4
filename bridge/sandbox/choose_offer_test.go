package sandbox

import (
	"errors"
	"slices"
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/hint"
)

func TestAMacWithNoEngineIsOfferedSeatbeltAndAutoNeverTakesIt(t *testing.T) {
	failure := hint.With(errors.New("there is no engine"), "install Docker")
	for system, want := range map[string]string{
		"darwin": "install Docker; or, with no engine, use seatbelt (experimental): mcp-sandbox sandbox-all --backend seatbelt",
		"linux":  "install Docker",
	} {
		if got := hint.Of(withOffer(failure, system)); got != want {
			t.Errorf("on %s the hint is %q", system, got)
		}
	}
	for _, command := range []launch.Command{{Kind: launch.NPM}, {Kind: launch.Host, Program: "node"}, {Kind: launch.Host, Program: "server"}} {
		if tried := suited(command); slices.Contains(tried, backend.Seatbelt) {
			t.Errorf("auto tries %v", tried)
		}
	}
}
