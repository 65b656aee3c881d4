//go:build linux

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-sandbox/e2e/rig"
)

type callRow struct{ Name, Client, Tool, Outcome string }

func (s *stage) calls(args ...string) (rows []callRow) {
	s.t.Helper()
	for line := range strings.Lines(s.MustRun(append([]string{"calls", "--json"}, args...)...)) {
		var row callRow
		s.check(json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

func TestAToolIsSwitchedOffOnALiveServerAndEachCallIsLogged(t *testing.T) {
	t.Parallel()
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		t.Parallel()
		s := newTurncoat(t, rig.On(backend))
		s.Write(s.State("servers", "math.toml"), fmt.Sprintf("format = 1\nprogram = '${any}'\nnet = 'none'\nbackend = %q\n[[share]]\npath = %q\n", backend, s.Path("mood")))
		var told atomic.Bool
		client := s.meet(legacyMCP, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { told.Store(true) }})
		client.Tools()
		follower := s.Start(s.Command(s.CLI, "calls", "math", "--follow"))
		client.MustCall("turn", map[string]string{"word": "private"})
		told.Store(false)

		s.MustRun("deny", "math", "--tool", "turn") // which is on the second page
		s.expectNotIn(s.expectCallToFail(client, "turn", nil, "switched this tool off"), "allow")
		if tools := client.Tools(); !slices.Equal(tools, []string{"add"}) {
			t.Errorf("the client is shown %q", tools)
		}
		rig.Eventually(t, func() error {
			if !told.Load() {
				return errors.New("the client was not told")
			}
			return nil
		})
		s.MustRun("allow", "math", "--tool", "turn")
		client.MustCall("turn", nil)
		s.expectCallToFail(client, "none", nil)
		s.MustRun("kill", "--all")
		s.waitState("asleep")
		s.expectCallToFail(client, "add", nil, "kill switch")
		client.Close()

		row := func(tool, outcome string) callRow { return callRow{"math", "lifecycle", tool, outcome} }
		if got, want := s.calls("math"), []callRow{row("turn", "ok"), row("turn", "refused"), row("turn", "ok"), row("none", "error"), row("add", "refused")}; !slices.Equal(got, want) {
			t.Errorf("the log has %v", got)
		}
		s.expectNotIn(s.Read(s.State("calls", "00000001.log")), "private", "done")
		waitForText(t, &follower.Stdout, "add")
	})
}

func TestCallThatFailsOnARefusalIsLoggedAsRefused(t *testing.T) {
	s := denialStage(t)
	s.sandboxWork()
	s.MustRun("deny", "files", "--host", "denied.test")
	client := connectEntry(t, s.Home, claudeConfig, "files")
	s.errandFails(client, "fetch", "http://denied.test")
	s.errandFails(client, "read", s.Write("other/unshared.txt", ""))
	s.errandFails(client, "read", s.Path("work/missing.txt"))
	s.errandFails(client, "write", s.Path("work/new.txt"))
	client.Close()
	var outcomes []string
	for _, row := range strings.Split(strings.TrimSpace(s.MustRun("calls")), "\n")[1:] {
		cells := strings.Fields(row)
		outcomes = append(outcomes, strings.Join(cells[3:len(cells)-1], " "))
	}
	if want := []string{"fetch refused (ran)", "read refused (ran)", "read error", "write refused"}; !slices.Equal(outcomes, want) {
		t.Errorf("the log has %q", outcomes)
	}
}

func TestTwentyBridgesLogEveryCall_Slow(t *testing.T) {
	t.Parallel()
	const bridges, each = 20, 1000
	s := stageFor(t, "faulty", rig.On(rig.Native))
	// The server answers to any name. Each call has its own, and one so long that the log takes several files.
	tool := func(n int) string { return fmt.Sprintf("%0120d", n) }
	var all sync.WaitGroup
	ready := make(chan struct{})
	for i := range bridges {
		cmd := s.bridge("--name", fmt.Sprint("s", i), "--client", "cursor")
		in, err := cmd.StdinPipe()
		s.check(err)
		out, err := cmd.StdoutPipe()
		s.check(err)
		s.check(cmd.Start())
		answers := bufio.NewScanner(out)
		ask := func(id int, method, name, want string) bool {
			fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{"name":%q}}`+"\n", id, method, name)
			if !answers.Scan() || !strings.Contains(answers.Text(), want) {
				t.Errorf("%s %d of bridge %d got %q", method, id, i, answers.Text())
			}
			return !t.Failed()
		}
		ask(-1, "initialize", "", "faulty")
		all.Go(func() {
			<-ready
			for n := 0; n < each && ask(n, "tools/call", tool(n), `"done"`); n++ {
			}
			if err := errors.Join(in.Close(), cmd.Wait()); err != nil {
				t.Error(err)
			}
		})
	}
	close(ready)
	all.Wait()

	rows, logged := s.calls(), map[callRow]bool{}
	for _, row := range rows {
		logged[row] = true
	}
	for i := range bridges * each {
		if want := (callRow{fmt.Sprint("s", i/each), "cursor", tool(i % each), "ok"}); !logged[want] || len(rows) != bridges*each {
			t.Fatalf("the log has %d calls, and %v is among them: %v", len(rows), want, logged[want])
		}
	}
	files, _ := os.ReadDir(s.State("calls"))
	var size int64
	for _, file := range files {
		info, err := file.Info()
		s.check(err)
		size += info.Size()
	}
	if t.Logf("%d bytes in %d files", size, len(files)); len(files) < 2 || size > 9<<20 {
		t.Error("want several files, within 9 MiB")
	}
}

func TestCallsSucceedOnAFullDiskAndTheirLossIsSaid(t *testing.T) {
	t.Parallel()
	d := onSmallDisk(t)
	rig.Eventually(t, func() error { _, err := os.Stat(d.State("calls", "00000001.log")); return err })
	free := d.fill()
	const calls = 200 // more than fit in the block that the log has
	for range calls {
		d.client.MustCall("share", nil)
	}
	waitForText(t, d.client.Stderr, "the call log cannot be written")
	free()
	d.client.Close()
	missing := 1 + calls - len(d.calls())
	d.expectIn(d.Run("calls").Stderr, fmt.Sprintf(" %d calls could not be recorded", missing))
}
