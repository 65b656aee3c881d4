//go:build unix

package seatbelt_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/seatbelt"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

func (h home) shell(line string) *plan.Plan {
	h.must(os.MkdirAll(h.at("private"), 0o700))
	return &plan.Plan{Argv: []string{"sh", "-c", line}, Env: map[string]string{}, Home: h.at("private"), TTL: 10 * time.Minute}
}

func quietHooks() driver.Hooks {
	return driver.Hooks{
		ID: "launch-1", Created: func(driver.Handle) error { return nil }, Event: func(string) {}, Stderr: io.Discard, Rules: func() egress.Rules { return egress.Rules{} },
	}
}

// stubborn ignores SIGTERM and the end of its input. It prints its PID, and those of a child, of an orphan, and of a child
// in a session of its own.
const stubborn = `trap "" TERM; sleep 300 & child=$!; orphan=$(sleep 300 >/dev/null & echo $!)
perl -MPOSIX -e 'setsid; $| = 1; print "@ARGV $$\n"; sleep 300' $$ $child $orphan & wait`

// live is a sandbox that runs.
type live struct {
	home
	driver.Sandbox
	handle driver.Handle
	pids   []int
}

func (h home) startLive(p *plan.Plan) *live {
	l, hooks := &live{home: h}, quietHooks()
	hooks.Created = func(handle driver.Handle) error {
		l.handle = handle
		return nil
	}
	var err error
	l.Sandbox, err = h.driver().Start(context.Background(), p, hooks)
	h.must(err)
	l.readPIDs(l.Sandbox)
	return l
}

func (l *live) readPIDs(from io.Reader) {
	line, err := bufio.NewReader(from).ReadString('\n')
	l.must(err)
	for word := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(word)
		if l.must(err); !seatbelt.Runs(pid) {
			l.Fatalf("process %d of %s does not run", pid, line)
		}
		l.pids = append(l.pids, pid)
	}
}

func (l *live) gone() bool { return !slices.ContainsFunc(l.pids, seatbelt.Runs) }

func TestEachWayToEndASandboxEndsAllItsProcesses(t *testing.T) {
	need(t, "perl")
	for name, c := range map[string]struct {
		end     func(*live)
		expired bool
		cause   string
	}{
		"its deadline": {end: func(l *live) { _, _ = l.SetDeadline(time.Now()) }, expired: true},
		"Kill":         {end: func(l *live) { l.Terminate(); l.Kill() }},
		"Kill with a stopped watcher": {end: func(l *live) {
			l.must(syscall.Kill(l.handle.PID, syscall.SIGSTOP))
			l.Kill()
		}},
		"a killed watcher": {end: func(l *live) { l.must(syscall.Kill(l.handle.PID, syscall.SIGKILL)) }, cause: "ended from outside"},
		"another process's Kill": {end: func(l *live) {
			if l.must(l.driver().Kill(l.Context(), l.handle)); !l.gone() {
				l.Error("Kill returned before they were gone")
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			l := h.startLive(h.shell(stubborn))
			c.end(l)
			exit := l.Wait()
			if exit.Code != driver.KilledCode || exit.Expired != c.expired || c.cause != "" && !strings.Contains(fmt.Sprint(exit.Cause), c.cause) || !l.gone() {
				t.Errorf("it ended with %+v, and all being gone is %v", exit, l.gone())
			}
			for _, folder := range []string{"scratch", "seatbelt"} {
				if left, _ := os.ReadDir(h.Path(folder)); len(left) > 0 {
					t.Errorf("%s still has %v", folder, left)
				}
			}
		})
	}
}

func TestAServerThatEndsGivesItsCodeAndItsLastOutput(t *testing.T) {
	h := newHome(t)
	l := h.startLive(h.shell(`trap "echo last; exit 7" TERM; sleep 300 & echo $!; wait`))
	later := time.Now().Add(time.Hour)
	if got, err := l.SetDeadline(later); err != nil || !got.Equal(later) || !l.Deadline().Equal(later) {
		t.Errorf("the deadline is %v: %v", l.Deadline(), err)
	}
	l.Terminate()
	exit := l.Wait()
	if last, _ := io.ReadAll(l); exit != (driver.Exit{Code: 7}) || string(last) != "last\n" || !l.gone() {
		t.Errorf("it ended with %+v and %q", exit, last)
	}
}

// The manual says that this one lives on. It must not keep the bridge waiting for its pipes.
func TestAChildThatLeavesUnseenDoesNotHoldUpTheEnd(t *testing.T) {
	need(t, "perl")
	h := newHome(t)
	l := h.startLive(h.shell(`perl -MPOSIX -e '$| = 1; exit if fork; setsid; exit if fork; print "$$\n"; sleep 300'; read line`))
	defer func() {
		if seatbelt.Runs(l.pids[0]) {
			_ = syscall.Kill(l.pids[0], syscall.SIGKILL)
		}
	}()
	l.must(l.Close())
	if _, err := io.ReadAll(l); err != nil || l.Wait().Code != 1 {
		t.Errorf("it ended with %+v: %v", l.Wait(), err)
	}
}

const bridgeVar = "SEATBELT_TEST_BRIDGE"

// actAsBridge starts a stubborn sandbox, prints its watcher's PID and its own, and waits to be killed.
func actAsBridge(folder string) {
	h := home{&testing.T{}, state.In(folder)}
	l := h.startLive(h.shell(stubborn))
	fmt.Println(l.handle.PID, strings.Trim(fmt.Sprint(l.pids), "[]"))
	if _, err := os.Stdin.Read(make([]byte, 1)); err == nil {
		_, _ = l.SetDeadline(time.Now().Add(time.Second))
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	os.Exit(1)
}

func TestASandboxEndsWithoutItsBridge(t *testing.T) {
	need(t, "perl")
	for name, end := range map[string]func(*live, *exec.Cmd, io.Writer){
		"it is killed":            func(l *live, bridge *exec.Cmd, _ io.Writer) { l.must(bridge.Process.Kill()) },
		"it hangs past the limit": func(_ *live, _ *exec.Cmd, stdin io.Writer) { _, _ = stdin.Write([]byte("\n")) },
		"it and the watcher are killed": func(l *live, bridge *exec.Cmd, _ io.Writer) {
			l.must(errors.Join(bridge.Process.Signal(syscall.SIGSTOP), syscall.Kill(l.pids[0], syscall.SIGSTOP), bridge.Process.Kill(), syscall.Kill(l.pids[0], syscall.SIGKILL)))
			if l.must(l.driver().Sweep(l.Context(), func(id string) bool { return id == "launch-1" })); !seatbelt.Runs(l.pids[1]) {
				l.Error("a sweep ended what it was to keep")
			}
			l.must(l.driver().Sweep(l.Context(), func(string) bool { return false }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := &live{home: newHome(t)}
			bridge := exec.Command(os.Args[0])
			bridge.Env = append(os.Environ(), bridgeVar+"="+l.Home)
			stdin, _ := bridge.StdinPipe()
			stdout, _ := bridge.StdoutPipe()
			l.must(bridge.Start())
			defer func() { _, _ = bridge.Process.Kill(), bridge.Wait() }()
			l.readPIDs(stdout)
			end(l, bridge, stdin)
			l.eventually("its processes are gone", l.gone)
		})
	}
}

func TestAStalePIDIsLeftAlone(t *testing.T) {
	h := newHome(t)
	other := exec.Command("sleep", "300")
	other.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	h.must(other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	pid := other.Process.Pid
	h.put(".mcp-sandbox/seatbelt/old.1.processes", fmt.Sprintf("format = 1\nid = 'old'\nwatcher = {pid = %d, born = '1'}\nserver = {pid = %[1]d, born = ''}\n", pid))
	h.must(errors.Join(h.driver().Kill(t.Context(), driver.Handle{PID: pid, Born: "2"}), h.driver().Sweep(t.Context(), func(string) bool { return false })))
	if !seatbelt.Runs(pid) {
		t.Fatal("another process with the PID was killed")
	}
	if h.must(h.driver().Kill(t.Context(), driver.Handle{PID: pid, Born: seatbelt.Born(pid)})); seatbelt.Runs(pid) {
		t.Error("the right time of birth did not end it")
	}
}

func TestAStartThatFailsRunsNothingAndSaysWhy(t *testing.T) {
	for want, spoil := range map[string]func(home, *plan.Plan, *driver.Hooks){
		"the kill switch is on": func(_ home, _ *plan.Plan, hooks *driver.Hooks) {
			hooks.Created = func(driver.Handle) error { return errors.New("the kill switch is on") }
		},
		"sandbox_apply: not permitted": func(h home, _ *plan.Plan, _ *driver.Hooks) {
			h.put(standInName, "#!/bin/sh\necho sandbox_apply: not permitted >&2; exit 71")
		},
		"seatbelt (experimental) did not start": func(h home, _ *plan.Plan, _ *driver.Hooks) { h.must(os.Remove(h.at(standInName))) },
		"starting absent":                       func(_ home, p *plan.Plan, _ *driver.Hooks) { p.Argv[0] = "absent" },
	} {
		h := newHome(t)
		p, hooks := h.shell(": >ran"), quietHooks()
		spoil(h, p, &hooks)
		_, err := h.driver().Start(t.Context(), p, hooks)
		if left, _ := os.ReadDir(h.Path("scratch")); !strings.Contains(fmt.Sprint(err), want) || peek.Exists(p.Home+"/ran") || len(left) > 0 {
			t.Errorf("want %q, and got %v, with %v left", want, err, left)
		}
	}
}

func TestTheServerHasNoDescriptorOfOursAndSandboxExecNoVariableOfIts(t *testing.T) {
	h := newHome(t)
	secret, err := os.Open(h.put("secret", ""))
	h.must(err)
	defer secret.Close()
	leaked, err := unix.FcntlInt(secret.Fd(), unix.F_DUPFD, 20) // as a client may leave one to its bridge
	h.must(err)
	defer unix.Close(leaked)
	h.put(standInName, strings.Replace(standIn, "while", `/usr/bin/env >"$0.env"; while`, 1))
	p := h.shell(fmt.Sprintf(`for fd in 3 4 5 6 7 8 9 %d; do [ -e /dev/fd/$fd ] && echo $fd; done; echo $OWN`, leaked))
	p.Env["OWN"] = "given"
	box, err := h.driver().Start(t.Context(), p, quietHooks())
	h.must(err)
	got, _ := io.ReadAll(box)
	if outside := peek.Head(h.at(standInName+".env"), 1<<20); box.Wait().Code != 0 || string(got) != "given\n" || strings.Contains(outside, "given") || strings.Contains(outside, "PROXY") {
		t.Errorf("the server printed %q, and sandbox-exec had:\n%s", got, outside)
	}
}
