//go:build linux && distros

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"mcp-sandbox/e2e/debian"
	"mcp-sandbox/e2e/rig"
)

// The tests named TestInDebian... run inside the guest of e2e/debian, as its ordinary user. e2e/distros runs them.

// TestPackForDebian builds and installs here what would take minutes under emulation, and carries it in by the share.
func TestPackForDebian(t *testing.T) {
	for _, program := range []string{"probe", "faulty"} {
		rig.Program(t, "e2e/testdata/"+program, rig.Build{})
	}
	rig.EachBackend(t, func(t *testing.T, backend rig.Backend) { rig.NewHome(t, rig.On(backend)).Preinstall(rig.Filesystem) })
	archive := filepath.Join(os.TempDir(), "tests.tar")
	rig.Pack(t, archive, debian.Tests)
	defer os.Remove(archive)
	guest := debian.Boot(t, debian.Config{Shares: []debian.Share{{Path: os.TempDir()}}})
	guest.MustRun(t, debian.User, fmt.Sprintf("rm -rf %[1]s && mkdir %[1]s && cat %[2]s | tar -C %[1]s -x", debian.Tests, debian.Quote(archive)))
}

// inDebian keeps a test that changes the system, through sudo, off every other machine.
func inDebian(t *testing.T) {
	t.Helper()
	if self, _ := os.Executable(); filepath.Dir(self) != debian.Tests {
		rig.Missing(t, "the guest of make test-distros")
	}
}

// asRoot runs a script in the guest now, and another when the test ends.
func asRoot(t *testing.T, home *rig.Home, script, undo string) {
	t.Helper()
	inDebian(t)
	t.Cleanup(func() { outputOf(t, home, home.Command("sudo", "sh", "-c", undo)) })
	outputOf(t, home, home.Command("sudo", "sh", "-ec", script))
}

// The other tests prove little unless the guest is what users have.
func TestInDebianTheUserIsLoggedIn(t *testing.T) {
	inDebian(t)
	s := &stage{Home: rig.NewHome(t), t: t}
	if os.Getuid() == 0 {
		t.Error("the tests run as root")
	}
	s.expectIn(s.Read("/etc/os-release"), "Debian GNU/Linux 12")
	s.expectIn(s.Read("/proc/self/cgroup"), "0::/user.slice/user-1000.slice/session-")
	s.expectIn(s.Read("/proc/self/uid_map"), "4294967295")
	s.expectIn(s.Read("/sys/module/apparmor/parameters/enabled"), "Y")
	outputOf(t, s.Home, s.Command("systemctl", "is-active", "user@1000.service"))
	s.expectIn(outputOf(t, s.Home, s.Command("docker", "info", "--format", "{{.CgroupDriver}} {{.SecurityOptions}}")), "systemd", "name=apparmor")
}

func TestInDebianAServerIsSandboxedCalledAndPutBack(t *testing.T) {
	inDebian(t)
	rig.EachTier(t, func(t *testing.T, home *rig.Home) {
		s := &stage{Home: home, t: t}
		s.Preinstall(rig.Filesystem)
		notes := s.Mkdir("my notes")
		s.Write("my notes/todo", "milk")
		s.Write("my notes/.git/config", "[core]\n")
		original := fmt.Sprintf(`{"mcpServers": {"files": {"command": "npx", "args": ["-y", %q, %q]}}}`, rig.Filesystem.Spec(), notes)
		s.Write(cursorConfig, original)
		s.expectIn(s.MustRun("sandbox-all"), string(s.Backend))
		s.MustRun("scan", "--check")

		client := connectEntry(t, home, cursorConfig, "files")
		s.expectIn(client.MustCall("read_text_file", map[string]string{"path": notes + "/todo"}), "milk")
		client.MustCall("write_file", map[string]string{"path": notes + "/done", "content": "bread"})
		wantOwnFile(t, home, notes+"/done", "bread")
		_, _ = client.Call("write_file", map[string]string{"path": notes + "/.git/config", "content": "only a sandbox stops this"})
		wantOwnFile(t, home, notes+"/.git/config", "[core]\n")
		client.Close()
		s.WaitClean()

		s.MustRun("undo")
		if got := s.Read(cursorConfig); got != original {
			t.Errorf("after undo the config is:\n%s", got)
		}
	})
}

func TestInDebianTheSelfTestPassesWithEveryLimit(t *testing.T) {
	inDebian(t)
	rig.EachTier(t, func(t *testing.T, home *rig.Home) {
		status := map[string]string{}
		for _, c := range selfTest(t, home, 0).Checks {
			status[c.Name] = c.Status
		}
		wantFindings(t, status, map[string]string{"memory limit": "ok", "memory limit, for shared memory": "ok", "process limit": "ok"})
		// Its control needs most of a processor, which a busy host lacks. TestInDebianABusyLoop... shows the limit there too.
		if cpu := status["CPU limit"]; cpu != "ok" && cpu != "untried" {
			t.Errorf("the CPU limit is %q", cpu)
		}
	})
}
