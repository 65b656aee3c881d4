//go:build linux

package rig

import (
	"os"
	"strings"
	"testing"
)

// LoopbackName returns a name other than localhost that resolves to 127.0.0.1.
func LoopbackName(t testing.TB) string {
	t.Helper()
	hosts, _ := os.ReadFile("/etc/hosts")
	for line := range strings.Lines(string(hosts)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "127.0.0.1" && !strings.Contains(fields[1], "localhost") {
			return fields[1]
		}
	}
	Missing(t, "a name for 127.0.0.1 in /etc/hosts")
	return ""
}
