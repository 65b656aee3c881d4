//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"mcp-sandbox/e2e/rig"
)

func TestLifecyclePipedInputIsAnsweredAsWithoutASandbox(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		args := []string{"$HOME", "a b; echo c", "`id`", "*", "", "--name"}
		cmd := s.bridge(append([]string{"--"}, args...)...)
		cmd.Stdin = strings.NewReader(rawOpening + rawCall(1, "args", 0) + rawCall(2, "large", 8<<20) + rawCall(3, "slow", 1))
		got := s.Start(cmd).Wait()
		s.WaitClean()

		// The bare server drops its open calls at EOF, so its input is kept open.
		bare := s.Command(s.server, args...)
		stdin, err := bare.StdinPipe()
		s.check(err)
		want := s.Start(bare)
		_, err = io.WriteString(stdin, rawOpening+rawCall(1, "args", 0)+rawCall(2, "large", 8<<20)+rawCall(3, "slow", 1))
		s.check(err)
		rig.Eventually(t, func() error {
			if !slices.Equal(slices.Sorted(strings.Lines(got.Stdout)), slices.Sorted(strings.Lines(want.Stdout.String()))) || got.Code != 0 {
				return fmt.Errorf("got %.2000v\nwant %.2000s", got, &want.Stdout)
			}
			return nil
		})
		s.expectIn(got.Stdout, "$HOME", `"done"`)
	})
}

func TestLifecycleRunExitsAsItsServerDid(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		cmd := s.bridge()
		cmd.Stdin = strings.NewReader(rawOpening + rawCall(1, "crash", 42))
		if got := s.Start(cmd).Wait(); got.Code != 42 {
			t.Errorf("after a crash: %v", got)
		}

		client, err := s.TryConnect(s.bridge("--env", "UNRULY_TOKEN=hunter2-hunter2", "--", "broken"), nil, nil)
		s.expectIn(fmt.Sprint(err), "code 3", "no database at ***", "hint: ")
		if code := client.Cmd.ProcessState.ExitCode(); code != 3 {
			t.Errorf("after a failed opening it exited with %d", code)
		}

		client = s.connect(s.bridge("--", "stubborn"), legacyMCP, nil)
		s.check(client.Cmd.Process.Signal(syscall.SIGTERM))
		_ = client.Session.Wait()
		s.check(s.noSandbox())
		client.Close()
		if code := client.Cmd.ProcessState.ExitCode(); code != 128+int(syscall.SIGKILL) {
			t.Errorf("after killing its server it exited with %d", code)
		}
		s.WaitClean()
		if left, _ := os.ReadDir(s.State("run")); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	})
}

func TestLifecycleASandboxThatCannotStartTellsTheClientWhy(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		cmd := s.bridge("--mount", s.Path("not-there"))
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":"probe","method":"server/discover"}` + "\n" + rawOpening)
		got := s.Start(cmd).Wait()
		answers := slices.Collect(strings.Lines(got.Stdout))
		if got.Code != 1 || len(answers) != 2 {
			t.Fatal(got)
		}
		for _, answer := range answers {
			s.expectIn(gjson.Get(answer, "error").Raw, "-31001", "not-there")
		}
		s.expectIn(got.Stderr, "not-there")
	})
}

func TestLifecycleStrayOutputGoesToStderrAndSecretsNowhere(t *testing.T) {
	const secret = "hunter2-hunter2"
	onEachStage(t, func(t *testing.T, s *stage) {
		s.Env = append(s.Env, "UNRULY_TOKEN="+secret)
		client := s.connect(s.bridge("--name", "one", "--env", "UNRULY_TOKEN", "--trace", s.Path("trace")), modernMCP, nil)
		if got := client.MustCall("leak", nil); got != secret {
			t.Errorf("the client got %q", got)
		}
		client.Close()
		log, trace := s.MustRun("logs", "one"), s.Read("trace")
		s.expectIn(client.Stderr.String(), "on stderr: ***", "on stdout: ***")
		s.expectIn(log, "stderr on stderr: ***", "stdout on stdout: ***", "started on "+string(s.Backend), "ended with code 0")
		s.expectIn(trace, `"dir":"client->server","msg":{`, `"text":"***"`)
		if strings.Contains(log+trace+client.Stderr.String(), secret) {
			t.Error("the secret was written down")
		}
	})
}

func TestLifecycleAMessageOver64MiBIsRefusedInBoundedMemory(t *testing.T) {
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) {
		s := newStage(t, rig.On(backend))
		cmd := s.bridge()
		stdin, err := cmd.StdinPipe()
		s.check(err)
		bridge := s.Start(cmd)
		send := func(text string) {
			_, err := io.WriteString(stdin, text)
			s.check(err)
		}
		send(rawOpening + `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"`)
		mebibyte := strings.Repeat("x", 1<<20)
		for range 300 {
			send(mebibyte)
		}
		send(`"},"id":1}` + "\n")
		waitForText(t, &bridge.Stdout, "from the client is over the limit of 64 MiB")
		if peak := s.peakMiB(cmd.Process.Pid); peak > 150 {
			t.Errorf("the bridge took %d MiB", peak)
		}
		send(rawCall(2, "large", 65<<20))
		waitForText(t, &bridge.Stdout, "from the server is over the limit of 64 MiB")
		send(rawCall(3, "large", 3))
		stdin.Close()
		s.expectIn(bridge.Wait().Stdout, `"id":1,`, `"id":2,`, `"text":"xxx"`)
	})
}

func TestLifecycleCommandsRefuseWrongUsage(t *testing.T) {
	home := rig.NewHome(t)
	for line, code := range map[string]int{
		"run": 2, "run node x.js": 2, "run npx -y x": 2, "run --ttl soon -- x": 2, "run --name ../x -- x": 2,
		"kill": 2, "kill a --all": 2, "extend a": 2, "extend a never": 2, "logs": 2, "ps a": 2,
		"kill nobody": 1, "extend nobody 1h": 1, "logs nobody": 1, "logs ../../x": 1,
	} {
		if got := home.Run(strings.Fields(line)...); got.Code != code || !strings.Contains(got.Stderr, "hint: ") {
			t.Errorf("%s: %v", line, got)
		}
	}
	if got := home.MustRun("ps", "--json"); got != `{"paused":false,"sandboxes":[]}`+"\n" {
		t.Errorf("ps printed %s", got)
	}
}

func TestLifecycleWatchAndFollowShowWhatHappensNext(t *testing.T) {
	s := newStage(t, rig.On(rig.Native))
	watch := s.Start(s.Command(s.CLI, "ps", "--watch"))
	waitForText(t, &watch.Stdout, "No sandboxes")
	client := s.connect(s.bridge("--name", "one"), modernMCP, nil)
	waitForText(t, &watch.Stdout, "running")
	follow := s.Start(s.Command(s.CLI, "logs", "--follow", "one"))
	waitForText(t, &follow.Stdout, "started")
	client.MustCall("slow", nil)
	waitForText(t, &follow.Stdout, "slow has begun")
	s.expectIn(s.MustRun("kill", "--all"), "Ended one", "resume")
	waitForText(t, &watch.Stdout, "kill switch is on")
	waitForText(t, &follow.Stdout, "kill switch")
}

func TestLifecycleOnlyTheUserReachesTheRegister(t *testing.T) {
	onEachStage(t, func(t *testing.T, s *stage) {
		s.connect(s.bridge(), modernMCP, nil)
		if info, err := os.Stat(s.State("run")); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("got %v, %v", info, err)
		}
		list := func(mount string) rig.Result {
			return s.Run("run", "--mount", mount, "--", "sh", "-c", `echo started; ls "$0/run"`, s.State())
		}
		if got := list(s.State("run")); got.Code != 1 || strings.Contains(got.Stderr, "started\n") {
			t.Errorf("sharing it: %v", got)
		}
		if got := list(s.Dir); strings.Contains(got.Stderr, ".lock") || !strings.Contains(got.Stderr, "started\n") {
			t.Errorf("sharing the home around it: %v", got)
		}
	})
}
