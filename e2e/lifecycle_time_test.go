//go:build linux

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

func TestLifecycleTTLEndsAStubbornServerEvenIfTheBridgeIsStopped_Slow(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		client := s.connect(s.bridge("--ttl", fmt.Sprint(s.seconds(5)), "--", "stubborn"), legacyMCP, nil)
		seen := map[string]bool{}
		for _, stopped := range []bool{false, true} {
			seen[client.MustCall("boot", nil)] = true
			if processes := s.sandboxed(); len(processes) != 3 && (!s.opaque() || len(processes) != 1) {
				t.Fatalf("want a server and two children: %v", processes)
			}
			deadline := s.waitState("running").ExpiresAt
			if time.Until(deadline) > time.Duration(s.seconds(5))*time.Second {
				t.Fatalf("it expires at %v", deadline)
			}
			if stopped {
				s.check(client.Cmd.Process.Signal(syscall.SIGSTOP))
			}
			s.expectGoneBy(deadline)
			s.waitState("asleep")
			s.check(client.Cmd.Process.Signal(syscall.SIGCONT))
		}
		if seen[client.MustCall("boot", nil)] || len(seen) != 2 {
			t.Error("a server has outlived its time")
		}
	})
}

func TestLifecycleExtendOutlastsTheTTLAndIdleEndsIt_Slow(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		client := s.connect(s.bridge("--name", "one", "--client", "cursor", "--ttl", fmt.Sprint(s.seconds(5)), "--idle", "3"), modernMCP, nil)
		first := client.MustCall("boot", nil)
		before := s.waitState("running")
		s.MustRun("extend", "one", "1h")
		after := s.waitState("running")
		if after.ExpiresAt.Sub(before.ExpiresAt) != time.Hour || after.Client != "cursor" || after.Backend != string(s.Backend) {
			t.Errorf("ps went from %+v to %+v", before, after)
		}
		client.MustCall("slow", unrulyArguments{N: s.seconds(5) + 1})
		if client.MustCall("boot", nil) != first {
			t.Error("the server was replaced")
		}
		s.waitState("asleep")
		s.check(s.noSandbox())
		s.expectIn(s.MustRun("logs", "one"), "extended until", "slow has begun", "idle for 3s")
		if got := s.Run("extend", "one", "1h"); got.Code != 1 {
			t.Errorf("extending no sandbox: %v", got)
		}
		if client.MustCall("boot", nil) == first {
			t.Error("the idle server was kept")
		}
	})
}

func TestLifecycleWatchdogCutsOffOnlyTheSpinningTool_Slow(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		timeout, longer := fmt.Sprint(s.seconds(2)), s.seconds(4)
		slowUser := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			time.Sleep(time.Duration(longer) * time.Second)
			return &mcp.ElicitResult{Action: "decline"}, nil
		}}
		// Each call has its own connection, since waiting on the user pauses all clocks of one.
		var wg sync.WaitGroup
		var clients []*rig.Client
		for _, version := range []string{legacyMCP, modernMCP} {
			for _, tool := range []string{"slow", "elicit"} {
				client := s.connect(s.bridge("--call-timeout", timeout), version, slowUser)
				clients = append(clients, client)
				wg.Go(func() {
					params := &mcp.CallToolParams{Name: tool, Arguments: unrulyArguments{N: longer}}
					params.SetProgressToken("p")
					if got, err := client.Session.CallTool(t.Context(), params); err != nil || got.IsError {
						t.Errorf("%s in %s: %v\n%s", tool, version, err, client.Stderr)
					}
				})
			}
		}
		wg.Wait()

		for _, client := range []*rig.Client{clients[0], clients[2]} {
			wg.Go(func() {
				first, _ := client.Call("boot", nil)
				_, cut := client.Call("spin", nil)
				next, err := client.Call("boot", nil)
				if want := "no answer and no progress for " + timeout + "s"; !strings.Contains(fmt.Sprint(cut), want) || err != nil || next == first {
					t.Errorf("the spinning call got %v, and the next %q, %v", cut, next, err)
				}
			})
		}
		wg.Wait()
		if servers := s.sandboxed(); len(servers) != len(clients) {
			t.Errorf("a spinning server is left among %v", servers)
		}
	})
}
