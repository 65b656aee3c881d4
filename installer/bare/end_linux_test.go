package bare

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"mcp-sandbox/clients"
)

func TestEndTakesTheChildrenAndSparesALaterProcessWithThePid(t *testing.T) {
	t.Setenv("HOST_PROC", t.TempDir())
	script := filepath.Join(t.TempDir(), "server.sh")
	must(t, os.WriteFile(script, []byte("trap '' TERM\nsetsid sleep 60 &\necho $!\nwait\n"), 0o600))
	cmd := exec.Command("sh", script)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	var child int
	_, err = fmt.Fscan(bufio.NewReader(stdout), &child)
	must(t, err)

	found, err := Find(t.TempDir(), []Server{{Name: "a", Launches: []clients.Process{{Command: cmd.Args}}}})
	if err != nil || len(found) != 1 || found[0].PID != cmd.Process.Pid || time.Since(found[0].started).Abs() > time.Minute {
		t.Fatalf("got %+v, %v", found, err)
	}
	earlier := found[0]
	earlier.started = earlier.started.Add(-time.Second)
	if _, err := End(t.Context(), []Process{earlier}); err != nil || read(cmd.Process.Pid) == nil || read(child) == nil {
		t.Fatalf("a process that only has the pid was ended: %v", err)
	}
	if ended, err := End(t.Context(), found); err != nil || len(ended) != 1 || read(cmd.Process.Pid) != nil || read(child) != nil {
		t.Errorf("got %v, %v; the server is %v, and its child %v", ended, err, read(cmd.Process.Pid), read(child))
	}
}
