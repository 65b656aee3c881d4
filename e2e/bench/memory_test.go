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

// pss sums a field of the proportional memory of all that runs for a contender, the engine's shims included, in MiB.
func (c contender) pss(b *testing.B, field string) float64 {
	pids := map[int]bool{}
	for _, marker := range append(c.home.Containers(), c.home.Dir) {
		for _, p := range rig.Processes(marker) {
			pids[p.PID] = true
		}
	}
	var total float64
	for pid := range pids {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		_, rest, _ := strings.Cut(string(rollup), "\n"+field+":")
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

func BenchmarkMemory(b *testing.B) {
	all := contenders(b, rig.Everything, "", bare, copier, npx, native, container)
	one := measure(b, "Memory, one server unused", "MiB", atMost(0.08, native, npx), atMost(0.08, container, npx))
	ten := measure(b, "Memory, ten unused", "MiB", atMost(0.05, native, npx), atMost(0.05, container, npx))
	tenOwn := measure(b, "Of that, in no file", "MiB", compare(native, npx))
	used := measure(b, "Memory, one in use", "MiB", atMost(1.15, native, bare), compare(copier, bare))
	own := measure(b, "Of that, in no file", "MiB", compare(native, bare))
	shuffled(3, all, func(c contender) {
		sessions := []*session{c.connect(b)}
		time.Sleep(settle)
		one.add(c.name, c.pss(b, "Pss"))
		// The bridge gives memory back after a start, and after its look at the store. The last calls show what it then needs.
		sessions[0].echo()
		time.Sleep(4 * settle)
		for range 100 {
			sessions[0].echo()
		}
		time.Sleep(settle)
		used.add(c.name, c.pss(b, "Pss"))
		own.add(c.name, c.pss(b, "Pss_Anon"))
		if sessions[0].close(); c.name == copier {
			return
		}
		for sessions = nil; len(sessions) < 10; {
			sessions = append(sessions, c.connect(b))
		}
		time.Sleep(settle)
		ten.add(c.name, c.pss(b, "Pss"))
		tenOwn.add(c.name, c.pss(b, "Pss_Anon"))
		for _, s := range sessions {
			s.close()
		}
	})
}
