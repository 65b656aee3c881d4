//go:build linux

package rig

import (
	"os"
	"strings"
	"testing"
)

// Live reports whether `make test-e2b-live` runs the tests. They then stay on the machine's network.
func Live() bool { return os.Getenv("MCP_SANDBOX_E2B_LIVE") != "" }

// meantToBeLive keeps every other test that runs other people's programs off the internet.
func meantToBeLive(t testing.TB) bool { return Live() && strings.HasPrefix(t.Name(), "TestE2BService") }

func runLive(m *testing.M) (int, error) {
	if err := serve("tcp", npmAddress, relayTo("unix", socketFor(npmAddress))); err != nil {
		return 0, err
	}
	return m.Run(), nil
}
