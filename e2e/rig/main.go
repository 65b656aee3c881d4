//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// The test binary runs in up to three stages, which talk through these variables.
const (
	runDirVar = "MCP_SANDBOX_RIG_DIR"
	stageVar  = "MCP_SANDBOX_RIG_STAGE"

	stageEntering = "entering" // in the new namespace, still able to configure it
	stageIsolated = "isolated"
)

// Main runs the tests and returns the exit code. Call it from TestMain.
func Main(m *testing.M) int {
	code, err := runStage(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		return 1
	}
	return code
}

func runStage(m *testing.M) (int, error) {
	switch os.Getenv(stageVar) {
	case stageEntering:
		return 0, enterNamespace()
	case stageIsolated:
		if err := errors.Join(serveInside(), serveVendors(), serveDNS()); err != nil {
			return 0, err
		}
		return m.Run(), nil
	default:
		return supervise(m)
	}
}

// supervise stays on the machine's network, where it serves the registries to the tests.
func supervise(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "rig")
	if err != nil {
		return 0, err
	}
	defer removeTree(dir)
	if err := errors.Join(os.Chmod(dir, 0o755), os.Setenv(runDirVar, dir)); err != nil {
		return 0, err
	}
	// The tests build programs, and cannot fetch modules from where they run.
	if out, err := exec.Command("go", "mod", "download").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("go mod download: %w\n%s", err, out)
	}
	if err := serveOutside(); err != nil {
		return 0, err
	}
	if Live() {
		return runLive(m)
	}

	runtime.LockOSThread() // the child's death signal follows the thread that started it
	tests := inNamespace()
	if err := tests.Start(); err != nil {
		return m.Run(), nil // tests that need the namespace say that it is missing
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	go func() {
		for sig := range signals {
			_ = tests.Process.Signal(sig)
		}
	}()
	err = tests.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		if exit.ExitCode() == exitNoNamespace {
			signal.Stop(signals)
			return m.Run(), nil
		}
		return exit.ExitCode(), nil
	}
	return 0, err
}

// runDir lasts for one run of the test binary. Every user can read it.
func runDir() string { return os.Getenv(runDirVar) }

// Live reports whether `make test-e2b-live` runs the tests. They then stay on the machine's network.
func Live() bool { return os.Getenv("MCP_SANDBOX_E2B_LIVE") != "" }

// meantToBeLive keeps every other test that runs other people's programs off the internet.
func meantToBeLive(t testing.TB) bool { return Live() && strings.HasPrefix(t.Name(), "TestE2BService") }

func runLive(m *testing.M) (int, error) {
	if err := serve("tcp", npmAddress, relayTo("unix", socketFor(npmAddress))); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Pack copies this test binary, and all that Program and Preinstall have made, into a tar file. Unpacked in dir on a
// machine that has no Go and no way out, `dir/run FLAGS` runs the tests that need no more, in the user's own namespaces.
func Pack(t testing.TB, archive, dir string) {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	run := fmt.Sprintf("#!/bin/sh\n%s=%s %s='%s' exec '%[4]s/%s' \"$@\"\n", stageVar, stageIsolated, runDirVar, dir, filepath.Base(self))
	check(t, os.WriteFile(filepath.Join(runDir(), "run"), []byte(run), 0o755))
	cmd := exec.Command("sh", "-c", `tar -cf "$0" run bin-* store-* -C "$1" "$2"`, archive, filepath.Dir(self), filepath.Base(self))
	cmd.Dir = runDir()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("packing the tests: %v\n%s", err, out)
	}
}
