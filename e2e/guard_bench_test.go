//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// openProjects gives the home as many projects as Cursor remembers after some months.
func openProjects(home *rig.Home, n int) {
	for i := range n {
		project := home.Mkdir(fmt.Sprint("projects/", i))
		home.Write(fmt.Sprintf(".config/Cursor/User/workspaceStorage/%d/workspace.json", i), `{"folder": "file://`+project+`"}`)
	}
}

// BenchmarkGuardDelay measures from the start of a save to the guard's line about it.
func BenchmarkGuardDelay(b *testing.B) {
	for _, projects := range []int{0, 200} {
		b.Run(fmt.Sprint(projects, "projects"), func(b *testing.B) {
			home := homeWithoutDesktop(b)
			openProjects(home, projects)
			out, theirs, err := os.Pipe()
			if err != nil {
				b.Fatal(err)
			}
			defer out.Close()
			cmd := home.Command(home.CLI, "guard", "--json")
			cmd.Stdout = theirs
			home.Start(cmd)
			theirs.Close()
			lines := bufio.NewScanner(out)
			await := func(text string) {
				for !strings.Contains(lines.Text(), text) {
					if !lines.Scan() {
						b.Fatal("the guard has ended")
					}
				}
			}
			await("ready")
			var names []string
			var delays []time.Duration
			for range 30 {
				time.Sleep(300 * time.Millisecond)
				names = append(names, fmt.Sprint("server", len(names)))
				start := time.Now()
				home.Write(cursorConfig, pasted(names...))
				await(`"` + names[len(names)-1] + `"`)
				delays = append(delays, time.Since(start))
			}
			slices.Sort(delays)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(delays[len(delays)-1].Seconds()*1000, "worst-ms")
		})
	}
}

// BenchmarkIdleTray measures the default tray on a real panel, with 50 projects watched and 5 sandboxes running.
// Its two minutes take in two of the guard's rescans.
func BenchmarkIdleTray(b *testing.B) {
	const idle = 2 * time.Minute
	s := newStage(b, rig.On(rig.Native))
	d := s.startDesktop()
	d.startPanel()
	openProjects(s.Home, 50)
	names := []string{"a", "b", "c", "d", "e"}
	d.Write(cursorConfig, working(s.server, names...))
	d.MustRun("sandbox-all", "--rewrite-only")
	for _, name := range names {
		s.Connect(s.bridge("--name", "live-"+name), nil)
	}
	proc := fmt.Sprint("/proc/", d.startTray().Cmd.Process.Pid)
	d.awaitIcon(protectedFill())
	d.row("live-e")
	time.Sleep(5 * time.Second)

	cpu := func() (total time.Duration) {
		threads, _ := filepath.Glob(proc + "/task/*/schedstat")
		for _, thread := range threads {
			var used time.Duration
			_, err := fmt.Sscan(d.Read(thread), &used)
			d.check(err)
			total += used
		}
		if total == 0 {
			b.Fatal("this kernel keeps no scheduler statistics")
		}
		return total
	}
	before := cpu()
	time.Sleep(idle)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*float64(cpu()-before)/float64(idle), "%core")
	for field, unit := range map[string]string{"VmRSS:": "MB-resident", "RssAnon:": "MB-private"} {
		var kib float64
		_, value, _ := strings.Cut(d.Read(proc+"/status"), field)
		_, err := fmt.Sscan(value, &kib)
		d.check(err)
		b.ReportMetric(kib*1024/1e6, unit)
	}
}
