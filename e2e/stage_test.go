//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

// stage is a home with one of the servers of testdata in it.
type stage struct {
	*rig.Home
	t      testing.TB
	server string
}

func stageFor(t testing.TB, server string, options ...rig.Option) *stage {
	home := rig.NewHome(t, options...)
	return &stage{home, t, home.Install(rig.Program(t, "e2e/testdata/"+server, rig.Build{}))}
}

func newStage(t testing.TB, options ...rig.Option) *stage { return stageFor(t, "unruly", options...) }

func onEachStage(t *testing.T, test func(*testing.T, *stage), options ...rig.Option) {
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		test(t, newStage(t, append(slices.Clone(options), rig.On(backend))...))
	})
}

// The two generations of MCP.
const (
	legacyMCP = "2025-11-25"
	modernMCP = "2026-07-28"
)

// runArgs returns the arguments of `run`, given its flags and then, after "--", the server's arguments.
func (s *stage) runArgs(args ...string) []string {
	flags, rest := cutAtDashes(args)
	return slices.Concat([]string{"run", "--backend", string(s.Backend)}, flags, []string{"--", s.server}, rest)
}

func (s *stage) bridge(args ...string) *exec.Cmd { return s.Command(s.CLI, s.runArgs(args...)...) }

func (s *stage) connect(cmd *exec.Cmd, version string, options *mcp.ClientOptions) *rig.Client {
	s.t.Helper()
	sdk := mcp.NewClient(&mcp.Implementation{Name: "lifecycle"}, options)
	sdk.AddRoots(&mcp.Root{URI: "file:///root-of-the-test"}) //nolint:staticcheck // roots are deprecated, and still in use
	client, err := s.TryConnect(cmd, sdk, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		s.t.Fatalf("connecting: %v\n%s", err, client.Stderr)
	}
	if got := client.Session.InitializeResult().ProtocolVersion; got != version {
		s.t.Fatalf("the connection speaks %s", got)
	}
	return client
}

type unrulyArguments struct {
	Text string `json:"text,omitempty"`
	N    int    `json:"n,omitempty"`
}

type psRow struct {
	ID, Name, Client, Backend, State string
	ExpiresAt                        time.Time `json:"expires_at"`
}

func (s *stage) ps() (rows []psRow, paused bool) {
	s.t.Helper()
	var status struct {
		Paused    bool
		Sandboxes []psRow
	}
	s.RunJSON(&status, "ps", "--json")
	return status.Sandboxes, status.Paused
}

// waitState waits until ps has one row, in that state.
func (s *stage) waitState(state string) (row psRow) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		rows, _ := s.ps()
		if len(rows) != 1 || rows[0].State != state {
			return fmt.Errorf("ps has %+v", rows)
		}
		row = rows[0]
		return nil
	})
	return row
}

// sandboxed returns the live servers and their children.
func (s *stage) sandboxed() []rig.Process {
	if s.Backend == rig.VM {
		return s.Machines()
	}
	if s.Tier == rig.GVisor { // the host sees one process for all that is in a sandbox
		var kernels []rig.Process
		for _, id := range s.Containers() {
			kernels = append(kernels, slices.DeleteFunc(rig.Processes(id), func(p rig.Process) bool { return p.Args[0] != "runsc-sandbox" })...)
		}
		// The stubs that it forks for the sandbox's processes have its arguments.
		return slices.DeleteFunc(slices.Clone(kernels), func(p rig.Process) bool {
			return slices.ContainsFunc(kernels, func(parent rig.Process) bool { return parent.PID == p.Parent })
		})
	}
	return slices.DeleteFunc(s.Processes(), func(p rig.Process) bool {
		return p.Args[0] != s.server || slices.Contains(p.Args, "client")
	})
}

func (s *stage) noSandbox() error {
	if processes, containers := s.sandboxed(), s.Containers(); len(processes)+len(containers) > 0 {
		return fmt.Errorf("there are processes %v and containers %v", processes, containers)
	}
	return nil
}

// seconds returns a time limit that leaves a server as much room as n seconds do without emulation.
func (s *stage) seconds(n int) int {
	if s.Backend == rig.VM {
		return 4 * n
	}
	return n
}

// starts returns how many sandboxes a test starts in place of n. Under emulation each takes seconds of a processor.
func (s *stage) starts(n int) int {
	if s.Backend == rig.VM {
		return n / 5
	}
	return n
}

// opaque reports whether the host sees one process for all that is in a sandbox.
func (s *stage) opaque() bool { return s.Tier == rig.GVisor || s.Backend == rig.VM }

// lateness is what a loaded machine may add to a deadline.
const lateness = 3 * time.Second

// expectGoneBy fails unless the server's processes have ended soon after deadline, and then its container.
func (s *stage) expectGoneBy(deadline time.Time) {
	s.t.Helper()
	for {
		looked := time.Now()
		left := s.sandboxed()
		if len(left) == 0 {
			break
		}
		if looked.After(deadline.Add(lateness)) {
			s.t.Fatalf("%v after the deadline there are %v", looked.Sub(deadline), left)
		}
		time.Sleep(20 * time.Millisecond)
	}
	s.t.Logf("gone %v after the deadline", time.Since(deadline).Round(time.Millisecond))
	rig.Eventually(s.t, s.noSandbox)
}

func (s *stage) expectIn(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Fatalf("want %q in: %.3000s", part, text)
		}
	}
}

func (s *stage) expectNotIn(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.t.Fatalf("do not want %q in: %.3000s", part, text)
		}
	}
}

// expectCallToFail returns what the client was told.
func (s *stage) expectCallToFail(client *rig.Client, tool string, arguments any, parts ...string) string {
	s.t.Helper()
	got, err := client.Call(tool, arguments)
	if err == nil {
		s.t.Fatalf("%s of %v returned %.100q", tool, arguments, got)
	}
	s.expectIn(err.Error(), parts...)
	return err.Error()
}

// expectNoStart fails unless a client that launches the CLI is told all the parts.
func (s *stage) expectNoStart(args []string, parts ...string) {
	s.t.Helper()
	cmd := s.Command(s.CLI, args...)
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}` + "\n")
	result := s.Start(cmd).Wait()
	if result.Code != 1 {
		s.t.Fatal(result)
	}
	// The first part is of the cause, which the client is told. A next step may be on stderr alone.
	s.expectIn(result.Stdout, parts[:min(1, len(parts))]...)
	s.expectIn(result.Stdout+result.Stderr, parts...)
}

func (s *stage) check(err error) {
	s.t.Helper()
	succeed(s.t, err)
}
