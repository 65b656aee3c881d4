//go:build linux && distros

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mcp-sandbox/e2e/debian"
	"mcp-sandbox/e2e/rig"
)

// These tests have Docker Desktop's shape: the bridge is outside, and the engine in a virtual machine that has the homes by 9p.

func stageWithEngineInVM(t *testing.T) (*stage, *debian.Guest) {
	guest := debian.Boot(t, debian.Config{MemoryMiB: 2048, Shares: []debian.Share{{Path: os.TempDir()}}})
	return stageFor(t, "shell", rig.OnEngine(rig.ConnectEngine(t, guest.Docker())), rig.As(rig.Ordinary(t))), guest
}

// arrangeInVM runs a script there as root, and another when the test ends.
func arrangeInVM(t *testing.T, guest *debian.Guest, do, undo string) {
	guest.MustRun(t, debian.Root, do)
	t.Cleanup(func() { guest.MustRun(t, debian.Root, undo) })
}

func TestEngineInVMServesASharedRepository(t *testing.T) {
	s, guest := stageWithEngineInVM(t)
	// A deadline that went by the guest's date would have passed before the start.
	arrangeInVM(t, guest, "date -s '+1 hour'", "date -s '-1 hour'")
	s.Write("work/todo", "milk")
	s.Write("work/deep/.env", "hidden-value")
	s.Write("work/notes.db", "")
	s.Write("work/theirs/a", "")
	work := s.Path("work")
	finish(t, s.Home, s.Command("sh", "-ec", `for repo in work/theirs work; do git -C $repo init -q;
		git -C $repo -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m "first of $repo"; done`))
	for _, name := range []string{"theirs", "theirs/.git"} {
		s.check(os.Chown(filepath.Join(work, name), 0, 0)) // as Docker Desktop shows a share at times
	}

	s.listShell("shell", work, s.Path("work/notes.db"))
	result := s.Run("sandbox-all")
	if result.Code != 0 {
		t.Fatal(result)
	}
	s.expectIn(strings.Join(strings.Fields(result.Stdout+result.Stderr), " "), "file locks may not reach", "has 1.9GiB of memory")
	s.MustRun("deny", "shell", "--path", "**/.env")
	s.MustRun("allow", "shell", "--path", filepath.Join(work, ".git"), "--yes")
	policy := s.State("servers", "shell.toml")
	s.Write(policy, "ttl = '50m'\n"+s.Read(policy))
	client := connectEntry(t, s.Home, cursorConfig, "shell")
	sh := func(script string) string { return runScript(client, work, script) }

	s.expectIn(sh("cat todo && echo eggs >deep/new && echo kept >~/.own && echo written"), "milkwritten")
	if info, err := os.Stat(s.Path("work/deep/new")); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != s.User.UID {
		t.Errorf("what it wrote is not the user's: %v", err)
	}
	s.expectIn(s.Read("work/deep/new")+s.Read(s.State("homes", "shell", ".own")), "eggs\nkept")
	s.expectIn(sh("ls /sandbox; cat /proc/sys/kernel/osrelease"), strings.TrimSpace(guest.MustRun(t, debian.Root, "uname -r")))
	s.expectNotIn(sh("ls /sandbox"), "stdin")

	s.expectIn(sh("git add todo && git -c user.name=n -c user.email=n@example.com commit -qm second && git log --format=%s"), "second\nfirst of work")
	s.expectIn(sh("git -C theirs log --format=%s"), "first of work/theirs")
	s.expectIn(sh("GIT_CONFIG_COUNT=0 git -C theirs log"), "dubious ownership")

	// The rules hold, also for what is saved over a file or made later.
	s.check(os.Rename(s.Write("work/draft", "hidden-value"), s.Path("work/deep/.env")))
	s.Write("work/.env", "hidden-value")
	s.expectNotIn(sh("cat deep/.env .env"), "hidden-value")
	s.expectIn(sh("mkdir deep/.vscode"), "Read-only")
	s.expectIn(sh("echo x >deep/.env"), "Read-only")
	s.expectIn(s.Read("work/deep/.env"), "hidden-value")
	s.expectIn(strings.Join(strings.Fields(s.MustRun("show", "shell")), " "), "the memory limit is more than there is")
	client.Close()
	s.WaitClean()
}

func TestEngineInVMIsRefusedWhatItDoesNotShare(t *testing.T) {
	s, guest := stageWithEngineInVM(t)
	outside, err := os.MkdirTemp("/var/tmp", "")
	s.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(outside) })
	s.check(os.Chmod(outside, 0o755))
	lacking, other := filepath.Dir(s.Write(outside+"/lacking/todo", "milk")), filepath.Dir(s.Write(outside+"/other/todo", "milk"))
	readOnly, socket := s.Mkdir("readonly"), s.Path("service.sock")
	arrangeInVM(t, guest,
		fmt.Sprintf("mkdir -p %[1]s && echo milk >%[1]s/todo && mount --bind -o ro %[2]s %[2]s", debian.Quote(other), debian.Quote(readOnly)),
		fmt.Sprintf("rm -r %s; umount -l %s", debian.Quote(outside), debian.Quote(readOnly)))
	listener, err := net.Listen("unix", socket)
	s.check(err)
	defer listener.Close()
	s.check(os.Chown(socket, s.User.UID, s.User.GID))

	s.expectFolderRefused(lacking, "cannot see "+lacking, "sharing it with its virtual machine")
	s.expectFolderRefused(other, "does not share "+other)
	s.expectFolderRefused(readOnly, "can only read "+readOnly)
	s.MustRun("deny", "readonly", "--path", readOnly)
	s.MustRun("allow", "readonly", "--path", socket, "--yes")
	s.expectNoStart(s.runArgs("--name", "readonly"), "nothing answers at "+socket)
	state := debian.Quote(s.State())
	arrangeInVM(t, guest, "mount -t tmpfs none "+state, "umount -l "+state)
	s.expectNoStart(s.runArgs(), "cannot see "+s.State()+", the folder of")
}
