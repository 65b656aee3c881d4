package native

import (
	"errors"
	"os"
	"strings"
	"testing"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/guest/wire"
)

func TestANoteOnAMissingControllerSaysWhyAndHowToGetIt(t *testing.T) {
	const (
		booted    = "/run/systemd/system="
		kernel    = cgroupRoot + "/cgroup.controllers=cpuset cpu memory pids"
		delegated = cgroupRoot + "/user.slice/user-1000.slice/user@1000.service/cgroup.controllers="
	)
	for _, c := range []struct {
		host     host
		noScope  error
		why, fix string
	}{
		{hostWith(1000, booted, kernel, delegated+"cpuset memory pids"), nil, "does not give it to your user", backend.DelegateFix},
		{hostWith(1000, booted, kernel, delegated+"cpu memory pids"), nil, "the kernel refuses", ""},
		{hostWith(1000, booted, cgroupRoot+"/cgroup.controllers=cpuset memory"), nil, "switched off", ""},
		{hostWith(1000, booted, kernel), errNoSystemd, "no systemd runs", "run: sudo loginctl enable-linger 1000"},
		{hostWith(1000, kernel), errNoSystemd, "no systemd runs", ""},
		{hostWith(1000, booted, kernel), errors.New("it hangs"), "it hangs", "see systemctl --user status, and start the server again"},
		{hostWith(1000, booted), errVersion1, "version 2", backend.Version2Fix},
		{hostWith(1000), errVersion1, "version 2", ""},
	} {
		note, fix := backend.CutFix(cgroup{noScope: c.noScope}.lacks(backend.CPUGap, "cpu", c.host))
		if gap, _ := backend.GapIn(note); gap != backend.CPUGap || !strings.Contains(note, c.why) || fix != c.fix {
			t.Errorf("got %q with the fix %q, want %q and %q", note, fix, c.why, c.fix)
		}
	}
}

func TestAHitOutlastsTheScope(t *testing.T) {
	dir := t.TempDir()
	r, w, err := os.Pipe()
	if err = errors.Join(err, os.WriteFile(dir+"/memory.events", []byte("oom_kill 1\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	s := &sandbox{counters: wire.OpenCounters(dir), hits: wire.Hits{}}
	if err := errors.Join(countedStream{pipes{r, w}, s}.Close(), os.Truncate(dir+"/memory.events", 0)); err != nil { // as that of a removed cgroup reads
		t.Fatal(err)
	}
	if hit := s.Hits().Since(nil); hit != wire.Memory {
		t.Errorf("the limit that was hit is %q", hit)
	}
}
