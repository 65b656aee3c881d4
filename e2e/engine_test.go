//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

// engineSocket is a socket in front of the shared engine, which a test can stop, delay and count the connections of.
type engineSocket struct {
	*rig.Engine
	t        *testing.T
	stop     context.CancelFunc
	contacts atomic.Int64
}

func newEngineSocket(t *testing.T) *engineSocket {
	e := &engineSocket{Engine: &rig.Engine{Address: "unix://" + t.TempDir() + "/s", API: rig.SharedEngine(t).API}, t: t}
	e.start(0)
	t.Cleanup(func() { e.stop() })
	return e
}

// start accepts at once, and passes nothing on until wake has passed since the first connection.
func (e *engineSocket) start(wake time.Duration) {
	listener, err := net.Listen("unix", strings.TrimPrefix(e.Address, "unix://"))
	succeed(e.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	e.stop = func() {
		listener.Close()
		cancel()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			e.contacts.Add(1)
			time.Sleep(wake)
			wake = 0
			go e.carry(ctx, near)
		}
	}()
}

func (e *engineSocket) carry(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := e.API.Dialer()(ctx)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { far.Close() })()
	go func() {
		_, _ = io.Copy(far, near)
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}

func TestClientThatStartsBeforeTheEngineWorksOnceItIsUp_Slow(t *testing.T) {
	t.Parallel()
	engine := newEngineSocket(t)
	s := newStage(t, rig.OnEngine(engine.Engine))
	script := s.Write("code/server.js", strings.Replace(oneToolServer, "TOOL", "boot", 1))
	// The first sleeps. The second does not, and lists its tools in several pages.
	sleeper := func() *rig.Client {
		return s.connect(s.Command(s.CLI, "run", "--name", "one", "--", "node", script), legacyMCP, nil)
	}
	paged := func() *rig.Client { return s.connect(s.bridge("--name", "paged"), modernMCP, nil) }
	var seen [][]string
	for _, connect := range []func() *rig.Client{sleeper, paged} {
		client := connect()
		seen = append(seen, client.Tools())
		client.Close()
	}
	policy := s.State("servers", "paged.toml")
	s.Write(policy, "stay_awake = true\n"+s.Read(policy))
	s.WaitClean()
	const plainly = "Docker is not running"

	engine.stop()
	var clients []*rig.Client
	for range 2 {
		for _, client := range clients {
			client.Close()
		}
		clients = []*rig.Client{sleeper(), paged()}
		for i, client := range clients {
			if got := client.Tools(); !slices.Equal(got, seen[i]) {
				t.Fatalf("the tools are %v, want %v", got, seen[i])
			}
			for range 3 {
				s.expectCallToFail(client, "boot", struct{}{}, plainly, "not run", "hint: start Docker")
			}
		}
	}

	engine.start(11 * time.Second)
	for _, client := range clients {
		client.MustCall("boot", struct{}{})
	}

	inFlight := callAside(clients[1], "slow", unrulyArguments{N: 600})
	waitForText(t, clients[1].Stderr, "slow has begun")
	engine.stop()
	s.expectIn(fmt.Sprint(<-inFlight), plainly, "may have run")
	waitForText(t, clients[0].Stderr, plainly)
	for i, name := range []string{"one", "paged"} {
		clients[i].Close()
		if past := s.State("access", name+".json"); exists(past)() {
			s.expectNotIn(s.Read(past), plainly) // status would call the server failing
		}
	}
	engine.start(0)
	s.ps() // it removes the containers that were left
	s.WaitClean()

	before := engine.contacts.Load()
	d := s.startDesktop()
	d.startPanel()
	d.startTray()
	d.awaitIcon(protectedFill())
	client := sleeper()
	client.Tools()
	s.waitState("asleep")
	s.MustRun("status")
	address, _ := servePage(t, s.Home)
	_, page, cookie := enterPage(t, address)
	if status, _, body := askPage(t, "GET", page, "Cookie", cookie); status != http.StatusOK {
		t.Errorf("the page gave %d: %s", status, body)
	}
	if contacts := engine.contacts.Load() - before; contacts != 0 {
		t.Errorf("looking on made %d connections to the engine", contacts)
	}
	if client.MustCall("boot", struct{}{}); engine.contacts.Load() == before {
		t.Error("a call was not counted")
	}
}

func TestServerThatWasNeverUsedGetsItsToolsOnceTheEngineIsUp(t *testing.T) {
	t.Parallel()
	engine := newEngineSocket(t)
	s := newStage(t, rig.OnEngine(engine.Engine))
	engine.stop()
	var changed atomic.Bool
	options := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed.Store(true) }}
	client := s.Connect(s.bridge("--name", "new"), mcp.NewClient(&mcp.Implementation{Name: "early"}, options))
	s.expectIn(client.Session.InitializeResult().Instructions, "Docker is not running")
	if tools := client.Tools(); len(tools) > 0 {
		t.Errorf("it has the tools %v", tools)
	}
	s.expectCallToFail(client, "boot", struct{}{}, "hint: start Docker")
	engine.start(0)
	rig.Eventually(t, func() error {
		if !changed.Load() {
			return errors.New("the client was not told of the tools")
		}
		return nil
	})
	s.expectIn(strings.Join(client.Tools(), " "), "boot")
	client.MustCall("boot", struct{}{})
}

func TestImageIsListedWithNoContainerUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	ref, s := serverImage(t, uniqueName(), pythonServer), newStage(t, rig.On(rig.Container))
	s.Write("code/a", "")
	for _, step := range []struct {
		change func()
		state  string
	}{
		{func() {}, "running"},
		{func() {}, "asleep"},
		{func() { serverImage(t, ref, pythonServer+"\n") }, "running"},
		{func() { s.Write("code/b", "") }, "running"},
	} {
		step.change()
		client := s.Connect(s.Command(s.CLI, "run", "--name", "image", "--", "docker", "run", "-v", s.Path("code")+":/code:ro", ref), nil)
		client.Tools()
		s.waitState(step.state)
		client.Close()
	}
}

func TestGuardPsAndStatusLeaveTheEngineAlone(t *testing.T) {
	t.Parallel()
	engine := newEngineSocket(t)
	s := stageFor(t, "shell", rig.OnEngine(engine.Engine))
	s.listShell("shell")
	s.MustRun("sandbox-all")
	s.WaitClean()
	before := engine.contacts.Load()
	guard := startGuard(t, s.Home)
	s.listShell("new")
	guard.await("flagged", "new", 1)
	s.ps()
	s.expectIn(s.Run("status").Stdout, "new")
	if contacts := engine.contacts.Load() - before; contacts != 0 || before == 0 {
		t.Errorf("looking on made %d connections to the engine, and sandbox-all %d", contacts, before)
	}
}

func TestHungEngineIsWaitedForOnlyOnce_Slow(t *testing.T) {
	t.Parallel()
	engine := newEngineSocket(t)
	s := newStage(t, rig.OnEngine(engine.Engine))
	engine.stop()
	hung, err := net.Listen("unix", strings.TrimPrefix(engine.Address, "unix://")) // the kernel accepts, and nobody answers
	s.check(err)
	client := s.connect(s.bridge("--name", "new"), legacyMCP, nil)
	// Starts that each waited in full would together take longer than the minute for which the first is remembered.
	began := time.Now()
	for range 4 {
		s.expectCallToFail(client, "boot", struct{}{}, "does not answer", "not run")
	}
	if took := time.Since(began); took > time.Minute {
		t.Errorf("four calls took %v", took)
	}
	s.check(hung.Close())
	engine.start(0)
	client.MustCall("boot", struct{}{})
}
