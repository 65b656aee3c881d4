package sandbox

import (
	"strings"
	"testing"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/internal/state"
)

func TestNetworkNoneHoldsThoughThePolicyWasMadeWithoutIt(t *testing.T) {
	dir := state.In(t.TempDir())
	netOf := func(command string) address.Mode {
		t.Helper()
		run := launch.Run{Name: "s", Backend: launch.Container, Command: strings.Fields(command)}
		recipe, err := Resolve(t.Context(), Request{State: dir, Run: run, Dir: dir.Home})
		if err != nil {
			t.Fatal(err)
		}
		return recipe.policy.Net
	}
	if first, then := netOf("docker run image"), netOf("docker run --network none image"); first != address.Public || then != address.None {
		t.Errorf("it got %s, and with --network none %s", first, then)
	}
}
