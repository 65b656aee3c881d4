package clients

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

func TestAClientIsRunningOnlyWhileItsProcessIs(t *testing.T) {
	if os.Getenv("PLAY_CLIENT") != "" {
		fmt.Print("up")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	name := fmt.Sprint("app", os.Getpid())
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, program, 0o700))

	// The other name is among the arguments, as when an editor has a client's config open.
	client, other := &Client{processes: []string{name}}, &Client{processes: []string{"not-" + name}}
	cmd := exec.Command(path, "-test.run=^"+t.Name()+"$", "/not-"+name)
	cmd.Env = append(os.Environ(), "PLAY_CLIENT=1")
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)
	if !client.Running() || other.Running() || new(Client).Running() {
		t.Errorf("running: %v; the other: %v", client.Running(), other.Running())
	}
	must(t, stdin.Close())
	must(t, cmd.Wait())
	if client.Running() {
		t.Error("it still counts as running")
	}
}
