//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcp-sandbox/e2e/rig"
)

//nolint:staticcheck // logging is deprecated, and still in use
func TestLifecycleSubscriptionsAndLogLevelSurviveReplacement(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		for _, version := range []string{legacyMCP, modernMCP} {
			var logged rig.Output
			var updates atomic.Int64
			client := s.connect(s.bridge("--name", "one"), version, &mcp.ClientOptions{
				LoggingMessageHandler:  func(_ context.Context, r *mcp.LoggingMessageRequest) { fmt.Fprintln(&logged, r.Params.Data) },
				ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) },
			})
			s.check(client.Session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "test:r"}))
			if version == legacyMCP {
				s.check(client.Session.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "info"}))
			}
			last := client.MustCall("boot", nil)
			for how, replace := range map[string]func(){
				"kill": func() { s.MustRun("kill", "one") },
				"crash": func() {
					s.expectCallToFail(client, "crash", unrulyArguments{N: 5}, "code 5", "crashing on request", "may have run")
				},
			} {
				replace()
				before := updates.Load()
				next := client.MustCall("notify", unrulyArguments{Text: "after " + how})
				if next == last {
					t.Fatalf("%s: the same server answered", how)
				}
				last = next
				rig.Eventually(t, func() error {
					if updates.Load() != before+1 {
						return fmt.Errorf("%s in %s: %d updates came", how, version, updates.Load()-before)
					}
					return nil
				})
				if version == legacyMCP {
					waitForText(t, &logged, "after "+how)
				}
			}
			client.Close()
		}
		s.WaitClean()
	})
}

func TestLifecycleADeathAtALimitNamesTheSetting(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		client := s.connect(s.bridge("--name", "one"), legacyMCP, nil)
		policy := s.State("servers", "one.toml")
		s.Write(policy, strings.NewReplacer("memory = '2GiB'", "memory = '200MiB'", "processes = 256", "processes = 64").Replace(s.Read(policy)))
		s.MustRun("kill", "one")
		s.expectCallToFail(client, "hog", unrulyArguments{N: 400}, "out of memory", "limits.memory")
		client.MustCall("boot", nil)
		if s.Tier == rig.Podman && strings.Contains(s.MustRun("logs", "one"), "not enforced: the process limit") {
			return
		}
		s.expectCallToFail(client, "breed", unrulyArguments{N: 200}, "process limit", "limits.processes")
	})
}

//nolint:staticcheck // sampling is deprecated, and still in use
func TestLifecycleEveryCallGetsOneAnswerAcrossReplacements_Slow(t *testing.T) {
	const callers = 50
	onEachStage(t, func(t *testing.T, s *stage) {
		replacements := s.starts(10)
		for _, version := range []string{legacyMCP, modernMCP} {
			// The SDK would hide a second answer, so the wire is recorded on both sides of the bridge.
			tap := []string{"-c", `tee sent | "$@" | tee received`, "sh", s.CLI}
			client := s.connect(s.Command("sh", slices.Concat(tap, s.runArgs("--name", "one"))...), version, &mcp.ClientOptions{
				CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
					time.Sleep(rand.N(50 * time.Millisecond))
					return &mcp.CreateMessageResult{Role: "assistant", Model: "echo", Content: r.Params.Messages[0].Content}, nil
				},
			})
			var succeeded, failed atomic.Int64
			var done atomic.Bool
			var wg sync.WaitGroup
			for caller := range callers {
				wg.Go(func() {
					for n := 0; !done.Load(); n++ {
						tag := fmt.Sprintf("tag-%d-%d.", caller, n)
						switch got, err := client.Call("consult", unrulyArguments{Text: tag}); {
						case err == nil && strings.Contains(got, tag) && strings.Contains(got, "root-of-the-test"):
							succeeded.Add(1)
						case err != nil && strings.Contains(err.Error(), "mcp-sandbox: "):
							failed.Add(1)
						default:
							t.Errorf("%s got %q, %v", tag, got, err)
							return
						}
					}
				})
			}
			for i := 0; i <= replacements; i++ {
				enough := succeeded.Load() + callers
				rig.Eventually(t, func() error {
					if succeeded.Load() < enough {
						return fmt.Errorf("calls have stalled in sandbox %d\n%s", i, client.Stderr)
					}
					return nil
				})
				if i < replacements && i%2 == 0 {
					s.MustRun("kill", "one")
				} else if i < replacements {
					s.expectCallToFail(client, "crash", unrulyArguments{N: 1}, "may have run")
				}
			}
			done.Store(true)
			wg.Wait()
			if id := s.waitState("running").ID; !strings.HasSuffix(id, fmt.Sprint("-", replacements+1)) {
				t.Errorf("the last sandbox is %s", id)
			}
			client.Close()
			calls := s.expectOneAnswerEach("sent", "received")
			asks := s.expectOneAnswerEach("received", "sent")
			t.Logf("%s: %d requests of the client and %d of servers; %d calls succeeded and %d were cut off", version, calls, asks, succeeded.Load(), failed.Load())
			if failed.Load() == 0 || version == legacyMCP && asks == 0 {
				t.Error("the replacements met no traffic")
			}
		}
	}, rig.Race())
}

// expectOneAnswerEach checks the requests in one recording against the other, and counts them.
func (s *stage) expectOneAnswerEach(requests, responses string) int {
	s.t.Helper()
	answers, withdrawn := map[string]int{}, map[string]bool{}
	for line := range strings.Lines(s.Read(requests)) {
		m := gjson.Parse(line)
		if id := m.Get("id").Raw; id != "" && m.Get("method").Exists() {
			if _, used := answers[id]; used {
				s.t.Errorf("%s has the id %s twice", requests, id)
			}
			answers[id] = 0
		} else if m.Get("method").Str == "notifications/cancelled" {
			withdrawn[m.Get("params.requestId").Raw] = true
		}
	}
	total := len(answers)
	for line := range strings.Lines(s.Read(responses)) {
		if m := gjson.Parse(line); !m.Get("method").Exists() {
			answers[m.Get("id").Raw]++
		}
	}
	if len(answers) != total {
		s.t.Errorf("%s has answers to no request", responses)
	}
	for id, n := range answers {
		if n > 1 || n == 0 && !withdrawn[id] {
			s.t.Errorf("request %s in %s got %d answers", id, requests, n)
		}
	}
	return total
}

const rawOpening = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + legacyMCP +
	`","capabilities":{},"clientInfo":{"name":"raw","version":"1"}}}` + "\n" + `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"

func rawCall(id int, tool string, n int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"n":%d}}}`+"\n", id, tool, n)
}

// peakMiB returns the most memory that a process has had resident.
func (s *stage) peakMiB(pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.check(err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	s.check(err)
	return kib >> 10
}

func TestLifecycleAClientThatStopsReadingDelaysNothing_Slow(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		for _, ttl := range []string{fmt.Sprint(s.seconds(5)), "1h"} {
			cmd := s.bridge("--ttl", ttl)
			stdin, err := cmd.StdinPipe()
			s.check(err)
			unread, err := cmd.StdoutPipe()
			s.check(err)
			bridge := s.Start(cmd)
			_, err = io.WriteString(stdin, rawOpening+rawCall(1, "flood", 0))
			s.check(err)
			waitForText(t, &bridge.Stderr, "flooded 1 MiB")

			if ttl != "1h" {
				s.expectGoneBy(s.waitState("running").ExpiresAt)
			} else {
				time.Sleep(time.Second)
				s.MustRun("kill", "--all")
				s.check(s.noSandbox())
			}
			s.waitState("asleep")
			taken, peak := strings.Count(bridge.Stderr.String(), "flooded"), s.peakMiB(cmd.Process.Pid)
			if t.Logf("the server could write %d MiB; the bridge peaked at %d MiB", taken, peak); taken > 32 || peak > 100 {
				t.Error("that is no back-pressure")
			}
			unread.Close()
			bridge.Wait()
		}
		s.WaitClean()
	})
}
