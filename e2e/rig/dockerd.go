//go:build linux

package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/api/types/image"
)

// PrivateEngine is a dockerd that belongs to one test, which may stop and start it.
type PrivateEngine struct {
	*Engine
	t      testing.TB
	dir    string
	daemon *exec.Cmd
	apart  bool
}

// StartEngine starts an engine with no images. The product can pull Image into it, and so can Pull.
// Call it before NewHome, so that the engine outlasts the home.
func StartEngine(t testing.TB) *PrivateEngine {
	t.Helper()
	return startEngine(t, false, "{}")
}

// StartEngineApart is StartEngine for an engine that has gVisor as runsc, and mounts of its own, which Arrange changes.
func StartEngineApart(t testing.TB) *PrivateEngine {
	t.Helper()
	return startEngine(t, true, fmt.Sprintf(`{"runtimes":{"runsc":{"path":%q,"runtimeArgs":["--network=none"]}}}`, Need(t, "runsc")))
}

// Arrange runs a script among the mounts of an engine that is apart.
func (e *PrivateEngine) Arrange(script string, args ...string) {
	e.t.Helper()
	enter := []string{"--mount", "--target", strconv.Itoa(e.daemon.Process.Pid), "sh", "-ec", script, "sh"}
	if out, err := exec.Command(Need(e.t, "nsenter"), append(enter, args...)...).CombinedOutput(); err != nil {
		e.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func startEngine(t testing.TB, apart bool, config string) *PrivateEngine {
	t.Helper()
	if os.Getuid() != 0 {
		Missing(t, "root, to start a private engine")
	}
	dir, err := os.MkdirTemp(runDir(), "")
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "daemon.json"), []byte(config), 0o600))
	e := &PrivateEngine{Engine: ConnectEngine(t, "unix://"+dir+"/docker.sock"), t: t, dir: dir, apart: apart}
	t.Cleanup(func() {
		e.Stop()
		// The engine leaves this namespace mounted when it has run a container.
		_ = syscall.Unmount(filepath.Join(dir, "exec/netns/default"), syscall.MNT_DETACH)
		removeTree(dir)
	})
	e.Start()
	return e
}

// Start starts the engine again, and waits until it answers.
func (e *PrivateEngine) Start() {
	e.t.Helper()
	// The network flags keep the engine away from the machine's own network.
	daemon := exec.Command(Need(e.t, "dockerd"), "--config-file", e.dir+"/daemon.json", "--host", e.Address,
		"--data-root", e.dir+"/data", "--exec-root", e.dir+"/exec", "--pidfile", e.dir+"/pid",
		"--group", strconv.Itoa(Ordinary(e.t).GID), "--shutdown-timeout", "1",
		"--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false", "--ip-masq=false")
	if e.apart {
		daemon.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	}
	var log Output
	daemon.Stdout, daemon.Stderr, daemon.WaitDelay = &log, &log, time.Second
	check(e.t, daemon.Start())
	e.daemon = daemon
	Eventually(e.t, func() error {
		ctx, cancel := patient()
		defer cancel()
		if _, err := e.API.Info(ctx); err != nil {
			return fmt.Errorf("%w\n%s", err, &log)
		}
		return nil
	})
}

// Stop shuts the engine down as a service manager would, and waits until it is gone.
func (e *PrivateEngine) Stop() {
	if e.daemon == nil {
		return
	}
	process := e.daemon.Process
	_ = process.Signal(syscall.SIGTERM)
	overdue := time.AfterFunc(Patience, func() { _ = process.Kill() })
	defer overdue.Stop()
	_ = e.daemon.Wait()
	e.daemon = nil
}

// Pull fetches Image from the loopback registry.
func (e *PrivateEngine) Pull() {
	e.t.Helper()
	SharedEngine(e.t) // the same script provides the registry
	ctx, cancel := patient()
	defer cancel()
	progress, err := e.API.ImagePull(ctx, Image, image.PullOptions{})
	check(e.t, err)
	defer progress.Close()
	report, err := io.ReadAll(progress)
	check(e.t, err)
	if _, err := e.API.ImageInspect(ctx, Image); err != nil {
		e.t.Fatalf("%v\n%s", err, report)
	}
}
