package installer

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// limitFiles makes writes fail past size, as on a disk that has only that much room.
func limitFiles(t *testing.T, size int) (lift func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(size), Max: old.Max}))
	return func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
}

func TestAFullDiskLeavesTheOldFile(t *testing.T) {
	// The limit binds the whole process, the test runner's own log too, so the test gets a process to itself.
	if os.Getenv("ALONE") != t.Name() {
		alone := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		alone.Env = append(os.Environ(), "ALONE="+t.Name())
		if out, err := alone.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	content := servers(npx("a", "pkg")) + strings.Repeat(" ", 1<<16)
	for name, room := range map[string]int{"for the backup": len(content) - 1, "for the new file": len(content)} {
		d := newDesk(t)
		d.put(cursorFile, content)
		lift := limitFiles(t, room)
		plan, err := d.SandboxAll(t.Context(), Selection{}, Options{})
		lift()
		must(t, err)
		d.results(plan, Left)
		left, _ := os.ReadDir(d.path(".cursor"))
		if d.get(cursorFile) != content || len(left) != 1 || !strings.Contains(plan.Files[0].Error, "disk has room") {
			t.Errorf("no room %s: %v, %q", name, left, plan.Files[0].Error)
		}
	}
}

func TestTheOwnerIsKept(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can write another user's file")
	}
	d := newDesk(t)
	d.put(cursorFile, servers(npx("a", "pkg")))
	must(t, os.Chown(d.path(cursorFile), 1234, 5678))
	d.results(d.wrap(Options{}), Wrapped)
	var stat syscall.Stat_t
	if must(t, syscall.Stat(d.path(cursorFile), &stat)); stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("owner is %d:%d", stat.Uid, stat.Gid)
	}
}
