//go:build linux && distros

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mcp-sandbox/e2e/rig"
)

// limitGaps are how a log admits that a limit does not hold.
var limitGaps = []string{"not enforced: the memory", "not enforced: the process", "not enforced: the CPU"}

// spin starts a busy loop after the words of prefix, and returns its process id.
func (s *stage) spin(prefix ...string) (pid int) {
	s.t.Helper()
	loop := []string{"-c", "while :; do :; done", "marker" + rand.Text()}
	argv := slices.Concat(prefix, []string{"sh"}, loop)
	cmd := s.Command(argv[0], argv[1:]...)
	input, err := cmd.StdinPipe()
	s.check(err)
	running := s.Start(cmd)
	_, _ = fmt.Fprint(input, rawOpening)
	rig.Eventually(s.t, func() error {
		for _, process := range rig.Processes(loop[2]) {
			if pid = process.PID; slices.Equal(process.Args[1:], loop) {
				return nil
			}
		}
		return fmt.Errorf("the loop has not started: %s", &running.Stderr)
	})
	return pid
}

// cpuTime returns how long a process has run.
func (s *stage) cpuTime(pid int) time.Duration {
	nanoseconds, err := strconv.ParseInt(strings.Fields(s.Read(fmt.Sprintf("/proc/%d/schedstat", pid)))[0], 10, 64)
	s.check(err)
	return time.Duration(nanoseconds)
}

func (s *stage) cgroupOf(pid int) string {
	return "/sys/fs/cgroup" + strings.TrimSpace(strings.TrimPrefix(s.Read(fmt.Sprintf("/proc/%d/cgroup", pid)), "0::"))
}

// throttled reports whether the kernel has held back a process's cgroup, or one above it.
func (s *stage) throttled(pid int) bool {
	for dir := s.cgroupOf(pid); dir != "/sys/fs/cgroup"; dir = filepath.Dir(dir) {
		if regexp.MustCompile(`nr_throttled [1-9]`).MatchString(s.Read(dir + "/cpu.stat")) {
			return true
		}
	}
	return false
}

func TestInDebianABusyLoopGetsOnlyItsShare(t *testing.T) {
	inDebian(t)
	rig.EachTier(t, func(t *testing.T, home *rig.Home) {
		s := &stage{Home: home, t: t}
		s.Write(s.State("servers", "loop.toml"), "format = 1\nprogram = '${any}'\nnet = 'none'\n[limits]\ncpus = 0.3\n")
		jailed := s.spin(s.CLI, "run", "--name", "loop", "--")
		free := s.spin()
		rig.Eventually(t, func() error {
			began, jailedBefore, freeBefore := time.Now(), s.cpuTime(jailed), s.cpuTime(free)
			time.Sleep(3 * time.Second) // thirty of the kernel's periods
			took := time.Since(began).Seconds()
			inside, outside := (s.cpuTime(jailed)-jailedBefore).Seconds()/took, (s.cpuTime(free)-freeBefore).Seconds()/took
			shares := fmt.Sprintf("under a limit of 0.3 the loop got %.2f of a processor, and without a sandbox %.2f", inside, outside)
			if inside > 0.35 || outside < 0.6 {
				return errors.New(shares)
			}
			t.Log(shares)
			return nil
		})
		if !s.throttled(jailed) || s.throttled(free) {
			t.Errorf("the kernel did not hold back %s alone", s.cgroupOf(jailed))
		}
		s.expectNotIn(s.MustRun("logs", "loop"), limitGaps...)
	})
}

// systemctl asks the user's systemd.
func (s *stage) systemctl(args ...string) string {
	s.t.Helper()
	cmd := s.Command("systemctl", append([]string{"--user", "--no-legend"}, args...)...)
	cmd.Env = append(cmd.Env, "XDG_RUNTIME_DIR=/run/user/1000")
	return outputOf(s.t, s.Home, cmd)
}

func TestInDebianAScopeEndsWithItsSandbox(t *testing.T) {
	inDebian(t)
	for name, end := range map[string]func(*stage, *rig.Client){
		"the client leaves":    func(_ *stage, client *rig.Client) { client.Close() },
		"the kill switch":      func(s *stage, _ *rig.Client) { s.MustRun("kill", "--all") },
		"the bridge is killed": func(s *stage, client *rig.Client) { s.check(client.Cmd.Process.Signal(syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := stageFor(t, "probe", rig.On(rig.Native))
			client := s.Connect(s.bridge(), nil)
			scope := regexp.MustCompile(`mcp-sandbox-[^/]*\.scope`).FindString(s.cgroupOf(s.sandboxed()[len(s.sandboxed())-1].PID))
			if scope == "" || !strings.Contains(s.systemctl("list-units", "--all", scope), scope) {
				t.Fatalf("the server is in no scope that systemd knows: %q", scope)
			}
			end(s, client)
			eventuallyTrue(t, scope+" is gone", func() bool { return s.systemctl("list-units", "--all", scope) == "" })
		})
	}
}

// logOfOneStart calls a server once, and returns its log.
func (s *stage) logOfOneStart() string {
	s.t.Helper()
	client := s.Connect(s.bridge("--name", "once"), nil)
	defer client.Close()
	client.MustCall("try", attempt{What: "read", Target: "/proc/self/status"})
	return s.MustRun("logs", "once")
}

func TestInDebianASystemdThatHangsStopsNoServer(t *testing.T) {
	s := stageFor(t, "probe", rig.On(rig.Native))
	const signal = "systemctl kill --kill-whom=main user@1000.service --signal="
	asRoot(t, s.Home, signal+"STOP", signal+"CONT")
	s.expectIn(s.logOfOneStart(), "not enforced", "your systemd does not answer")
}

// Before version 252, as on Ubuntu 22.04, systemd gives a user only these two controllers.
func TestInDebianAMissingControllerIsAdmitted(t *testing.T) {
	const dropIn, restart = "/run/systemd/system/user@.service.d", "systemctl daemon-reload; systemctl restart user@1000.service"
	asRoot(t, rig.NewHome(t), "mkdir "+dropIn+`; printf '[Service]\nDelegate=\nDelegate=memory pids\n' >`+dropIn+"/old.conf; "+restart, "rm -r "+dropIn+"; "+restart)
	for _, tier := range []rig.Tier{rig.Namespaces, rig.Podman} {
		t.Run(string(tier), func(t *testing.T) {
			s := stageFor(t, "probe", rig.OnTier(tier))
			log := s.logOfOneStart()
			s.expectIn(log, limitGaps[2], "systemd does not give")
			s.expectNotIn(log, limitGaps[:2]...)
		})
	}
}
