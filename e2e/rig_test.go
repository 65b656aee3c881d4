//go:build linux

package e2e

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// Other tests conclude from these promises of the rig that nothing leaked and nothing was left behind.

func TestRigHasOnlyLoopback(t *testing.T) {
	rig.NeedIsolation(t)
	devices, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, device := range devices {
		if up, loopback := device.Flags&net.FlagUp != 0, device.Flags&net.FlagLoopback != 0; up != loopback {
			t.Errorf("%s is %v", device.Name, device.Flags)
		}
	}
}

func TestRigRunsAsTheUserAndSeesTheirProcesses(t *testing.T) {
	rig.EachUser(t, func(t *testing.T, user rig.User) {
		home := rig.NewHome(t, rig.As(user), rig.Named("a b é"))
		if got := home.Start(home.Command("id", "-u")).Wait(); strings.TrimSpace(got.Stdout) != strconv.Itoa(user.UID) {
			t.Errorf("want uid %d: %v", user.UID, got)
		}
		home.MustRun("version")
		sleeper := home.Start(home.Command("sleep", "600")).Cmd.Process
		rig.Eventually(t, func() error {
			if found := home.Processes(); !slices.ContainsFunc(found, func(p rig.Process) bool { return p.PID == sleeper.Pid }) {
				return fmt.Errorf("process %d is not among %v", sleeper.Pid, found)
			}
			return nil
		})
		_ = sleeper.Kill()
		home.WaitClean()
	})
}
