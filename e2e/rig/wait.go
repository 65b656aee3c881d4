//go:build linux

package rig

import (
	"context"
	"os"
	"testing"
	"time"
)

// Patience is how long the rig waits for anything. It is there to end a hang, never to measure speed.
// MCP_SANDBOX_TEST_PATIENCE=10m raises it for a run under emulation.
var Patience = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("MCP_SANDBOX_TEST_PATIENCE"))
	return max(given, 3*time.Minute)
}()

// Eventually repeats try until it returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience / 3)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}

// patient returns a context that works during a test's cleanup too.
func patient() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), Patience)
}
