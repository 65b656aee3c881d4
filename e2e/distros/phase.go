//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/e2e/debian"
)

// phase is one run of the test binary.
type phase struct {
	name     string
	tests    []string // how their names begin; each must pass at least once
	outside  bool     // on this machine, with the homes on the share
	parallel bool     // two at once; not for those that measure, or change the system
}

var pack = phase{name: "prepare", tests: []string{"TestPackForDebian"}, outside: true}

var phases = []phase{
	{name: "main", tests: []string{"TestInDebianTheUserIsLoggedIn", "TestInDebianAServerIsSandboxed"}},
	{name: "containment", tests: []string{"TestServerCannotGetOut", "TestHogsAreBounded"}, parallel: true},
	{name: "limits", tests: []string{"TestInDebianABusyLoop", "TestInDebianAScope", "TestInDebianASystemdThatHangs", "TestInDebianAMissingController"}},
	{name: "verify", tests: []string{"TestInDebianTheSelfTest"}},
	{name: "restricted", tests: []string{"TestInDebianNamespacesAreRestricted", "TestInDebianNamespacesAreTurnedOff"}},
	{name: "engine", tests: []string{"TestEngineInVM"}, outside: true},
}

type runner struct {
	guest *debian.Guest
	share string // has the same path in the guest
	tests string // the test binary
}

func (r runner) command(p phase) *exec.Cmd {
	env := []string{"CI=true", "MCP_SANDBOX_TEST_PATIENCE=10m"}
	args := []string{"-test.v", "-test.timeout=1h", "-test.run=^(" + strings.Join(p.tests, "|") + ")", "-test.parallel=1"}
	if p.parallel {
		args = append(args, "-test.parallel=2")
	}
	if p.outside {
		cmd := exec.Command(r.tests, args...)
		cmd.Dir, cmd.Env = "e2e", slices.Concat(os.Environ(), env, []string{"TMPDIR=" + r.share, debian.RunningVar + "=" + r.guest.Dir})
		return cmd
	}
	script := "env"
	for _, word := range slices.Concat(env, []string{debian.Tests + "/run", "-test.skip=./gvisor|././root"}, args) {
		script += " " + debian.Quote(word)
	}
	return r.guest.Command(debian.User, script)
}

// result matches the lines of `go test -v` that are shown for a phase that passes: results, and figures.
var result = regexp.MustCompile(`(?m)^ *--- .*\n|^ +distros_limits_test.*\n`)

// run prints what a phase ran, or all of its output if it failed.
func (r runner) run(p phase) (passed bool) {
	fmt.Printf("\n%s\n", p.name)
	began := time.Now()
	out, err := r.command(p).CombinedOutput()
	for _, test := range p.tests {
		if err == nil && !strings.Contains(string(out), "--- PASS: "+test) {
			err = fmt.Errorf("no %s... ran", test)
		}
	}
	if err != nil {
		fmt.Printf("%s%s FAILED after %s: %v\n", out, p.name, since(began), err)
		return false
	}
	fmt.Printf("%s%s passed in %s\n", strings.Join(result.FindAllString(string(out), -1), ""), p.name, since(began))
	return true
}
