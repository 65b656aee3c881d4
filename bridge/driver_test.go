package bridge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/bridge"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

// fake is a backend whose sandbox is a goroutine. Its one tool answers with the plan that it was started from.
type fake struct {
	mu   sync.Mutex
	runs []*fakeRun
}

var fakeDriver = &fake{}

const weaker = "a thing that this kernel cannot stop"

func init() {
	newDriver := func(*machine.Machine) driver.Driver { return fakeDriver }
	all.Register("bare", backend.Traits{Local: true, TTL: time.Hour}, newDriver)
	all.Register("sharing", backend.Traits{Local: true, Shares: true, Egress: true, Limits: true, TTL: time.Minute}, newDriver)
}

func (*fake) Check(context.Context, driver.Request, io.Writer) error { return nil }
func (*fake) Sweep(context.Context, func(string) bool) error         { return nil }

func (*fake) Open(context.Context, driver.Request, driver.Hooks) (plan.Platform, error) {
	return plan.Platform{}, nil
}

func (f *fake) Start(_ context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	ours, theirs := net.Pipe()
	run := &fakeRun{Conn: ours, deadline: time.Now().Add(p.TTL)}
	f.mu.Lock()
	f.runs = append(f.runs, run)
	number := len(f.runs)
	f.mu.Unlock()
	if err := h.Created(driver.Handle{Backend: p.Name, PID: number}); err != nil {
		return nil, err
	}
	h.Event("not enforced: " + backend.CPUGap.Because("there is no cgroup"))
	h.Event("not enforced: " + weaker)
	h.Event("other news")
	server := mcp.NewServer(&mcp.Implementation{Name: "fake"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "plan"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(p.Argv, p.Env, p.TTL, p.Network, peek.Exists(p.Home))}}}, nil, nil
	})
	var err error
	run.session, err = server.Connect(context.Background(), &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
	return run, err
}

func (f *fake) Kill(_ context.Context, h driver.Handle) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runs[h.PID-1].Kill()
	return nil
}

type fakeRun struct {
	net.Conn
	session  *mcp.ServerSession
	deadline time.Time
}

func (r *fakeRun) Deadline() time.Time                      { return r.deadline }
func (r *fakeRun) SetDeadline(time.Time) (time.Time, error) { return r.deadline, nil }
func (r *fakeRun) Terminate()                               { r.Kill() }
func (r *fakeRun) Kill()                                    { _ = r.Close() }

func (r *fakeRun) Wait() driver.Exit {
	_ = r.session.Wait()
	return driver.Exit{}
}

func TestABackendIsOneDriverAndItsTraits(t *testing.T) {
	for name, want := range map[string]string{
		"bare":    "[server --flag] map[GREETING:hello] 1h0m0s false false",
		"sharing": "[server --flag] map[GREETING:hello] 1m0s true true",
	} {
		t.Run(name, func(t *testing.T) { runOn(t, name, want) })
	}
}

// runOn serves a server that is named for its backend, kills its sandbox twice, and wants each started from that plan.
func runOn(t *testing.T, name, want string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, dir := t.Context(), state.In(t.TempDir())
	must(os.Mkdir(filepath.Join(dir.Home, "data"), 0o700))
	run, err := launch.ParseRun([]string{"run", "--name", name, "--backend", name, "--env", "GREETING=hello", "--fs", "./data", "--", "server", "--flag"})
	must(err)
	stdin, toBridge := io.Pipe()
	fromBridge, stdout, err := os.Pipe()
	must(err)
	defer stdout.Close()
	var stderr strings.Builder
	served := make(chan error, 1)
	go func() {
		_, err := bridge.Serve(ctx, sandbox.Request{State: dir, Run: run, Dir: dir.Home}, stdin, stdout, &stderr)
		served <- err
	}()
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, &mcp.IOTransport{Reader: fromBridge, Writer: toBridge}, nil)
	must(err)

	ids := map[string]bool{}
	for range 2 {
		result, err := client.CallTool(ctx, &mcp.CallToolParams{Name: "plan"})
		must(err)
		if got := result.Content[0].(*mcp.TextContent).Text; got != want {
			t.Fatalf("the driver was given %s, want %s", got, want)
		}
		ended, err := running.Kill(ctx, dir, name)
		if must(err); len(ended) != 1 || ended[0].Backend != name || ids[ended[0].ID] {
			t.Fatalf("kill ended %+v, after %v", ended, ids)
		}
		ids[ended[0].ID] = true
	}
	if stored, err := policy.Load(dir, name); err != nil || stored.Backend != name {
		t.Errorf("the policy is %+v, %v", stored, err)
	}
	must(client.Close())
	must(<-served)
	if said := stderr.String(); strings.Contains(said, "not enforced") || !strings.Contains(said, "other news") {
		t.Errorf("a start must say all but what the machine lacks, and said:\n%s", said)
	}
	if past, _ := history.Read(dir, name); backend.TraitsOf(name).Limits && (past.Limits == nil || !slices.Equal(past.Limits.Weaker, []string{weaker})) {
		t.Errorf("show is left with %+v", past.Limits)
	}
	if left, _ := os.ReadDir(dir.Path("scratch")); len(left) > 0 {
		t.Errorf("its homes were left: %v", left)
	}
}
