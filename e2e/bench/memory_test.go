//go:build linux

package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// pss sums the proportional memory of all that runs for a contender, the engine's shims included, in MiB.
func (c contender) pss(b *testing.B) float64 {
	pids := map[int]bool{}
	for _, marker := range append(c.home.Containers(), c.home.Dir) {
		for _, p := range rig.Processes(marker) {
			pids[p.PID] = true
		}
	}
	var total float64
	for pid := range pids {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, rest, _ := strings.Cut(string(rollup), "\nPss:")
		var kilobytes float64
		_, _ = fmt.Sscan(rest, &kilobytes)
		total += kilobytes / 1024
	}
	if total == 0 {
		b.Fatalf("no process of %s was found", c.name)
	}
	return total
}

// settle lets start-up garbage and helper processes go before memory is read.
const settle = 2 * time.Second

func memory(b *testing.B, all []contender) {
	unused, used := measure("Memory, 10 servers configured and unused", "MiB"), measure("Memory, one server in use", "MiB")
	interleave(3, all, func(c contender) {
		var sessions []*session
		for range 10 {
			sessions = append(sessions, c.connect(b))
		}
		time.Sleep(settle)
		unused.add(c.name, c.pss(b))
		for _, s := range sessions {
			s.close()
		}
		s := c.connect(b)
		defer s.close()
		for range 100 {
			s.echo()
		}
		time.Sleep(settle)
		used.add(c.name, c.pss(b))
	})
	unused.print(target{native, npx, "at most 0.10"}, target{container, npx, "at most 0.10"})
	used.print(target{native, npx, "below 1"}, target{container, npx, "below 1"})
}
