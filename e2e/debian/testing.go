//go:build linux

package debian

import (
	"context"
	"os"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// RunningVar holds the Dir of a guest that is running already. Boot then returns that one as it is.
const RunningVar = "MCP_SANDBOX_TEST_GUEST"

// Tests is where the guest keeps what rig.Pack has packed.
const Tests = "/var/tmp/tests"

// Boot starts a guest that lasts as long as the test.
func Boot(t testing.TB, config Config) *Guest {
	t.Helper()
	if dir := os.Getenv(RunningVar); dir != "" {
		return &Guest{Dir: dir}
	}
	rig.Need(t, "qemu-system-x86_64")
	rig.Need(t, "ssh")
	if _, err := os.ReadFile(built + "/key"); err != nil {
		rig.Missing(t, "root, and the guest that .ci/setup-distros builds")
	}
	g, err := Start(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Stop)
	return g
}

// MustRun is Run that fails the test unless the script succeeds.
func (g *Guest) MustRun(t testing.TB, as Account, script string) string {
	t.Helper()
	out, err := g.Run(as, script)
	if err != nil {
		t.Fatal(err)
	}
	return out
}
