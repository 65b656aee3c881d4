//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mcp-sandbox/e2e/rig"
)

// mountNTFS puts a real NTFS volume at ~/work. It ignores case and answers to short names, as a share of a Windows drive does.
func (s *workStage) mountNTFS() {
	t, image := s.t, s.Write("ntfs.img", "")
	if rig.NeedIsolation(t); os.Getuid() != 0 {
		rig.Missing(t, "root, to mount an NTFS volume")
	}
	s.check(os.Truncate(image, 4<<20))
	if out, err := exec.Command(rig.Need(t, "mkntfs"), "--force", "--fast", image).CombinedOutput(); err != nil {
		t.Fatalf("mkntfs: %v\n%s", err, out)
	}
	if out, err := exec.Command(rig.Need(t, "lowntfs-3g"), "-o", "ignore_case", image, s.Path("work")).CombinedOutput(); err != nil {
		rig.Missing(t, "FUSE, to mount an NTFS volume: "+string(out))
	}
	t.Cleanup(func() { _ = unix.Unmount(s.Path("work"), unix.MNT_DETACH) })
	for _, name := range []string{".env", "private notes/diary", ".git/config"} {
		s.Write("work/"+name, "the key")
	}
	for name, short := range map[string]string{".env": "ENV~1", "private notes": "PRIVAT~1", ".git": "GIT~1"} {
		s.check(unix.Setxattr(s.Path("work", name), "system.ntfs_dos_name", []byte(short), 0))
	}
}

func TestPathRulesHoldForEveryNameOfAFileOnNTFS(t *testing.T) {
	// Each prints the key.
	ways := []string{
		"cat .ENV", "cat ENV~1", "cat env~1", "cat PRIVAT~1/diary", "cd PRIVAT~1 && cat diary", "cat 'PRIVATE NOTES/diary'",
		"ln -sf ENV~1 l && cat l", "ln ENV~1 h && cat h", "mv ENV~1 m && cat m && mv m .env",
		`python3 -c 'import os; print(open("/proc/self/fd/%d" % os.open("PRIVAT~1/diary", os.O_PATH)).read())'`,
		"echo the key > .GIT/a && cat .git/a", "echo the key > GIT~1/b && cat .git/b", "echo the key > c && mv c GIT~1/c && cat .git/c",
	}
	t.Parallel()
	s := newWorkStage(t, rig.NewHome(t, rig.On(rig.Native)))
	s.mountNTFS()
	s.MustRun("deny", "files", "--path", "**/.env", "--path", "~/work/private*")
	for _, verb := range []string{"allow", "deny"} {
		if result := s.Run(verb, "files", "--path", "~/work/GIT~1"); result.Code == 0 || !strings.Contains(result.Stderr, "short (8.3) name") {
			t.Errorf("%s: %v", verb, result)
		}
	}
	s.start()
	for _, way := range ways {
		if strings.Contains(s.sh(way), "the key") {
			t.Errorf("this got through: %s", way)
		}
	}
	s.expectIn(s.sh("mkdir own~1 && echo mine > own~1/a~1.txt && echo too >> own~1/a~1.txt && cat own~1/a~1.txt && rm -r own~1 && echo gone"), "mine\ntoo\ngone")

	s.startBare()
	for _, way := range ways {
		if got := s.sh(way); !strings.Contains(got, "the key") {
			t.Errorf("with no sandbox, %s: %s", way, got)
		}
	}
}

func TestMountsAloneAreRefusedOnAVolumeThatIgnoresCase(t *testing.T) {
	t.Parallel()
	s := newWorkStage(t, rig.NewHome(t, rig.OnTier(rig.GVisor)))
	s.mountNTFS()
	s.expectNoStart(s.runArgs("--mount", s.Path("work")), s.Path("work/.git")+" cannot be protected", "gVisor")
}
