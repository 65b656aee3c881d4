//go:build linux && distros

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"mcp-sandbox/e2e/rig"
)

// likeUbuntu imitates Ubuntu 24.04 for the programs in the folder %s, as docs/testing.md explains. A program with no
// profile of its own keeps its rights, and what it starts has no capability, even in a new user namespace.
const likeUbuntu = `
apparmor_parser -r <<'END'
profile no-profile "%s/**" flags=(complain, attach_disconnected) {
  capability, network, unix, signal, ptrace, dbus, mount, umount, pivot_root, /{,**} rwlkm, /** px -> no-capabilities,
}
profile no-capabilities flags=(attach_disconnected) { deny capability, network, unix, signal, ptrace, dbus, file, }
END
# The kernel lets a sandbox mount /proc only while one is mounted whole.
mount --mkdir -t proc proc /run/whole-proc
mount -t tmpfs -o mode=755 settings /proc/sys/kernel
ln -s /run/whole-proc/sys/kernel/* /proc/sys/kernel/
echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
ln -s /opt/apparmor4/apparmor_parser /usr/local/sbin/
ln -s /opt/apparmor4/4.0 /etc/apparmor.d/abi/`

const likeDebianAgain = `
for name in no-profile no-capabilities mcp-sandbox-1000; do printf $name >/sys/kernel/security/apparmor/.remove; done
umount --lazy /proc/sys/kernel /run/whole-proc
rm -f /usr/local/sbin/apparmor_parser /etc/apparmor.d/abi/4.0 /etc/apparmor.d/mcp-sandbox-1000`

// mendNative wants a native start refused for a reason, runs the command that the refusal gives, and starts again.
func (s *stage) mendNative(reason string) {
	s.t.Helper()
	refused := runUntilExit(s.t.(*testing.T), s.Home, "run", "--backend", "native", "--", s.server)
	_, command, _ := strings.Cut(refused.Stderr, "run: ")
	if command, _, _ = strings.Cut(command, "\n"); refused.Code == 0 || command == "" || !strings.Contains(refused.Stderr, reason) {
		s.t.Fatalf("native is not refused with %q and a command: %v", reason, refused)
	}
	s.t.Log(command)
	outputOf(s.t, s.Home, s.Command("sh", "-c", command))
	client := s.Connect(s.Command(s.CLI, "run", "--backend", "native", "--", s.server), nil)
	defer client.Close()
	key := s.Write(".ssh/id_ed25519", "planted key")
	client.MustCall("try", attempt{What: "read", Target: "/proc/self/status"})
	if got, err := client.Call("try", attempt{What: "read", Target: key}); err == nil {
		s.t.Errorf("after the command a server could read %q", got)
	}
}

// sandboxScript has sandbox-all choose a backend for a Node script, for which it prefers native, and calls the server.
func (s *stage) sandboxScript(name string, want rig.Backend) {
	s.t.Helper()
	s.writeEntries(map[string][]string{name: {"node", s.Write(name+"/server.js", oneToolServer)}})
	s.MustRun("sandbox-all")
	s.expectIn(s.Read(s.State("servers", name+".toml")), fmt.Sprintf("backend = '%s'", want))
	client := connectEntry(s.t, s.Home, cursorConfig, name)
	defer client.Close()
	s.expectIn(client.MustCall("TOOL", struct{}{}), "called")
}

func TestInDebianNamespacesAreRestrictedAsOnUbuntu(t *testing.T) {
	s := stageFor(t, "probe", rig.OnTier(rig.Docker))
	s.MustRun("config", "set", "backend", "auto")
	asRoot(t, s.Home, fmt.Sprintf(likeUbuntu, s.Dir), likeDebianAgain)
	s.sandboxScript("meanwhile", rig.Container)
	s.mendNative("AppArmor gives rights in them only to programs with a profile")
	s.sandboxScript("afterwards", rig.Native)
}

func TestInDebianNamespacesAreTurnedOff(t *testing.T) {
	for _, setting := range []string{"kernel.unprivileged_userns_clone", "user.max_user_namespaces"} {
		t.Run(setting, func(t *testing.T) {
			s := stageFor(t, "probe")
			before := strings.TrimSpace(s.Read("/proc/sys/" + strings.Replace(setting, ".", "/", 1)))
			asRoot(t, s.Home, "sysctl "+setting+"=0", fmt.Sprintf("rm -f /etc/sysctl.d/mcp-sandbox-*; sysctl %s=%s", setting, before))
			s.mendNative(setting)
		})
	}
}
