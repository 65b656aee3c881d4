//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"mcp-sandbox/e2e/rig"
)

// inParallel runs do for each number below n, a few at a time.
func (s *stage) inParallel(n int, do func(i int) error) {
	s.t.Helper()
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	s.check(group.Wait())
}

func (s *stage) connectMany(n int) []*rig.Client {
	clients := make([]*rig.Client, n)
	s.inParallel(n, func(i int) (err error) {
		options := &mcp.ClientSessionOptions{ProtocolVersion: []string{legacyMCP, modernMCP}[i%2]}
		clients[i], err = s.TryConnect(s.bridge("--name", fmt.Sprint("s", i)), nil, options)
		return err
	})
	return clients
}

func (s *stage) callEach(clients []*rig.Client) {
	s.t.Helper()
	s.inParallel(len(clients), func(i int) error {
		_, err := clients[i].Call("boot", nil)
		return err
	})
}

func TestLifecycleKillSwitchLeavesNoneAndResumeNeedsNoRestart(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		s := newStage(t, rig.On(backend))
		clients := s.connectMany(s.starts(20))
		if servers := s.sandboxed(); len(servers) != len(clients) {
			t.Fatalf("%d servers are live", len(servers))
		}
		inFlight := callAside(clients[0], "slow", unrulyArguments{N: 600})
		waitForText(t, clients[0].Stderr, "slow has begun")
		hung := clients[1].Cmd.Process
		s.check(hung.Signal(syscall.SIGSTOP))

		// More keep starting before, during and after the kill.
		var starting sync.WaitGroup
		for i := range 8 {
			starting.Go(func() {
				time.Sleep(time.Duration(i*i) * 10 * time.Millisecond)
				_, _ = s.TryConnect(s.bridge("--", "stubborn"), nil, nil)
			})
		}
		time.Sleep(100 * time.Millisecond)
		s.MustRun("kill", "--all")
		if left := s.sandboxed(); len(left) > 0 {
			t.Fatalf("left running: %v", left)
		}
		starting.Wait()
		s.check(s.noSandbox())
		if rows, paused := s.ps(); !paused || slices.ContainsFunc(rows, func(r psRow) bool { return r.State != "asleep" }) {
			t.Errorf("ps has %+v; paused: %v", rows, paused)
		}

		s.check(hung.Signal(syscall.SIGCONT))
		s.expectIn(fmt.Sprint(<-inFlight), "kill switch", "may have run")
		for _, client := range clients {
			s.expectNotIn(s.expectCallToFail(client, "boot", unrulyArguments{}, "kill switch", "not run"), "resume")
		}
		_, err := s.TryConnect(s.bridge(), nil, nil)
		s.expectIn(fmt.Sprint(err), "kill switch")
		s.check(s.noSandbox())

		s.MustRun("resume")
		s.callEach(clients)
		s.MustRun("kill", "--all")
	})
}

// BenchmarkKill20 times `kill --all` on 20 live servers, from its launch to its exit. On container it takes turns
// with the docker CLI, on the same 20 bridges' containers. Run it with -benchtime 7x.
func BenchmarkKill20(b *testing.B) {
	for _, backend := range []rig.Backend{rig.Native, rig.Container} {
		b.Run(string(backend), func(b *testing.B) {
			s := newStage(b, rig.On(backend))
			clients := s.connectMany(20)
			times := map[string][]time.Duration{}
			measure := func(name string, cmd func() *exec.Cmd) {
				s.callEach(clients)
				run := cmd()
				began := time.Now()
				if out, err := run.CombinedOutput(); err != nil {
					b.Fatalf("%v: %v\n%s", run, err, out)
				}
				times[name] = append(times[name], time.Since(began))
				rig.Eventually(b, func() error {
					if rows, _ := s.ps(); slices.ContainsFunc(rows, func(r psRow) bool { return r.State != "asleep" }) {
						return fmt.Errorf("ps has %+v", rows)
					}
					return s.noSandbox()
				})
				s.MustRun("resume")
			}
			docker := func(args ...string) func() *exec.Cmd {
				return func() *exec.Cmd {
					return s.Command(rig.Need(b, "docker"), slices.Concat([]string{"--host", s.Engine.Address}, args, s.Containers())...)
				}
			}
			for b.Loop() {
				measure("kill-all", func() *exec.Cmd { return s.Command(s.CLI, "kill", "--all") })
				if backend == rig.Container {
					measure("docker-kill", docker("kill"))
				}
			}
			b.ReportMetric(0, "ns/op")
			for name, taken := range times {
				slices.Sort(taken)
				b.ReportMetric(taken[len(taken)/2].Seconds()*1000, name+"-ms")
				b.Logf("%s: %v to %v", name, taken[0].Round(time.Millisecond), taken[len(taken)-1].Round(time.Millisecond))
			}
		})
	}
}
