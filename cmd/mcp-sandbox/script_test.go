//go:build linux

package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mcp-sandbox": main})
}

// TestScripts runs the commands as a user does. Each script's folder is its home, and $CLI is the path that
// rewritten entries get.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("CLI", filepath.Join(env.WorkDir, ".mcp-sandbox", "bin", "mcp-sandbox"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command that must end with a given code: exits CODE COMMAND...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err, ok := ts.Exec(args[1], args[2:]...).(*exec.ExitError); ok { //nolint:errorlint // Exec does not wrap
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("got %s, want %s", got, args[0])
	}
}
