//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

func (s *stage) setting(variable, fallback string) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), fallback), 10, 64)
	s.check(err)
	return n
}

// MCP_SANDBOX_ROUNDS=200 gives the full run, and MCP_SANDBOX_SEED other moments.
func TestLifecycleKillingAnyPartyAtAnyMomentLeavesNothing_Slow(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		seed := s.setting("MCP_SANDBOX_SEED", "1")
		random := rand.New(rand.NewPCG(seed, 0))
		launch := func() *rig.Running {
			return s.Start(s.Command(s.server, slices.Concat([]string{"client", s.CLI}, s.runArgs("--", "stubborn"))...))
		}
		cleanUp := func(client *rig.Running) {
			_ = client.Cmd.Process.Kill()
			client.Wait()
			// Nothing runs on, without anyone's help. A container that was only created waits for the next command.
			rig.Eventually(t, func() error {
				if left := s.Processes(); len(left) > 0 {
					return fmt.Errorf("left running: %v", left)
				}
				return nil
			})
			rig.Eventually(t, func() error {
				if rows, _ := s.ps(); len(rows) > 0 {
					t.Fatalf("ps has %+v", rows)
				}
				return s.noSandbox()
			})
		}

		// The moments are spread over a start on this machine, and the first calls.
		var span time.Duration
		for range 2 {
			began, client := time.Now(), launch()
			waitForText(t, &client.Stderr, "called")
			span = time.Since(began) * 3 / 2
			cleanUp(client)
		}

		hits := map[string]int{}
		for round := range s.setting("MCP_SANDBOX_ROUNDS", "12") {
			client := launch()
			time.Sleep(time.Duration(random.Float64() * float64(span)))
			party := []string{"client", "bridge", "server"}[round%3]
			rig.Eventually(t, func() error {
				if party == "server" && s.opaque() {
					for _, kernel := range s.sandboxed() {
						return syscall.Kill(kernel.PID, syscall.SIGKILL)
					}
				}
				for _, p := range s.Processes() {
					if party == "client" && p.PID == client.Cmd.Process.Pid ||
						party == "bridge" && p.Parent == client.Cmd.Process.Pid && p.Args[0] == s.CLI ||
						party == "server" && slices.Equal(p.Args, []string{s.server, "stubborn"}) {
						return syscall.Kill(p.PID, syscall.SIGKILL)
					}
				}
				return fmt.Errorf("round %d of seed %d has no %s", round, seed, party)
			})
			if client.Stderr.String() == "" {
				party += " while starting"
			}
			hits[party]++
			time.Sleep(time.Duration(random.Float64() * float64(span) / 2))
			cleanUp(client)
		}
		t.Logf("seed %d, within %v: %v", seed, span, hits)
		if sockets := s.Sockets(); len(sockets) > 0 {
			t.Errorf("left sockets %v", sockets)
		}
	})
}

func TestLifecycleAStoppedEngineGivesErrorsUntilItIsBack_Slow(t *testing.T) {
	t.Parallel()
	engine := rig.StartEngine(t)
	engine.Pull()
	s := newStage(t, rig.OnEngine(engine.Engine))
	client := s.connect(s.bridge(), legacyMCP, nil)
	first := client.MustCall("boot", nil)
	inFlight := callAside(client, "slow", unrulyArguments{N: 600})
	waitForText(t, client.Stderr, "slow has begun")

	engine.Stop()
	s.expectIn(fmt.Sprint(<-inFlight), "may have run")
	for range 3 {
		s.expectCallToFail(client, "boot", unrulyArguments{}, "engine", "not run", "hint: ")
	}
	late := s.Connect(s.bridge(), nil)
	s.expectCallToFail(late, "boot", unrulyArguments{}, "engine", "not run")
	late.Close()
	s.waitState("asleep")

	engine.Start()
	if client.MustCall("boot", nil) == first {
		t.Error("the old server answered")
	}
	client.Close()
	s.ps()
	s.WaitClean()
}

func TestLifecycleAHungEngineIsNeverSaidToHaveKilled_Slow(t *testing.T) {
	t.Parallel()
	engine := rig.StartEngine(t)
	engine.Pull()
	s := newStage(t, rig.OnEngine(engine.Engine))
	client := s.connect(s.bridge("--name", "one", "--call-timeout", "2"), legacyMCP, nil)
	socket := strings.TrimPrefix(engine.Address, "unix://")
	pid, err := strconv.Atoi(strings.TrimSpace(s.Read(filepath.Join(filepath.Dir(socket), "pid"))))
	s.check(err)
	s.check(syscall.Kill(pid, syscall.SIGSTOP))
	defer syscall.Kill(pid, syscall.SIGCONT) //nolint:errcheck // in case the test fails first

	client.MustCall("boot", nil) // its pipes do not pass through the engine
	// By the second time, the bridge has given up on its container.
	for range 2 {
		got := s.Run("kill", "--all")
		if s.expectIn(got.Stderr, "one (", "may still be running"); got.Code != 1 {
			t.Fatal(got)
		}
		s.expectCallToFail(client, "boot", unrulyArguments{}, "kill switch")
		s.waitState("asleep")
	}
	s.check(syscall.Kill(pid, syscall.SIGCONT))
	s.MustRun("kill", "--all")
	s.check(s.noSandbox())
	s.MustRun("resume")
	client.MustCall("boot", nil)
}
