// Package wrapper runs op, doppler or infisical on this machine, and takes the variables that it would start a server with.
// The program is the user's own, found by its name. What it starts is this one, which only prints its variables.
package wrapper

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

const (
	printArgument = "__print-variables"
	marker        = "mcp-sandbox-variables:"
	// referencePrefix starts the names that op sees. Under its own name, a variable could tell the system what to load.
	referencePrefix = "MCP_SANDBOX_SECRET_"
	// patience leaves the user time to unlock a vault.
	patience = 2 * time.Minute
)

// Main prints this process's variables and exits, if a wrapper has started it for that. They are encoded, since op
// masks the secrets in what it passes through.
func Main(args []string) {
	if len(args) == 2 && args[1] == printArgument {
		fmt.Printf("\n%s%s\n", marker, base64.StdEncoding.EncodeToString([]byte(strings.Join(os.Environ(), "\x00"))))
		os.Exit(0)
	}
}

// Fetcher keeps what it fetched for one bridge, so that the user unlocks a vault once for each start of their client.
type Fetcher struct {
	asked  string
	values map[string]string
}

// Supply gives a start the secrets of its command's wrapper, if it has one.
func (f *Fetcher) Supply(ctx context.Context, in *plan.Inputs) error {
	request, err := in.ToFetch()
	if request == nil {
		return err
	}
	if asked := fmt.Sprint(*request); asked != f.asked {
		values, err := fetch(ctx, in.Machine, request)
		if err != nil {
			return err
		}
		f.asked, f.values = asked, values
	}
	in.TakeFetched(f.values)
	return nil
}

// fetching has sandbox-all run one wrapper at a time, since each may ask the user to unlock the same vault.
var fetching = semaphore.NewWeighted(1)

func fetch(ctx context.Context, m *machine.Machine, r *plan.Fetch) (map[string]string, error) {
	if err := fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer fetching.Release(1)
	env, keys := m.ProgramEnv(), slices.Sorted(maps.Keys(r.References))
	maps.Copy(env, r.Own)
	// op replaces every reference that it sees, such as one that was recorded for the user's registry.
	maps.DeleteFunc(env, func(_, value string) bool { return strings.HasPrefix(value, "op://") })
	for i, key := range keys {
		env[fmt.Sprint(referencePrefix, i)] = r.References[key]
	}
	after, err := run(ctx, m, r, env)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for key, value := range after {
		// A wrapper may be a shell script, and a shell sets some variables itself.
		if before, had := env[key]; (!had || before != value) && !strings.HasPrefix(key, referencePrefix) && !slices.Contains([]string{"", "_", "PWD", "OLDPWD", "SHLVL"}, key) {
			values[key] = value
		}
	}
	for i, key := range keys {
		value, set := after[fmt.Sprint(referencePrefix, i)]
		if values[key] = value; !set || value == r.References[key] {
			return nil, hint.With(fmt.Errorf("%s gave no secret for %s", r.Name, key), "check its reference in the entry")
		}
	}
	return values, nil
}

// run returns the variables that the wrapper starts a command with.
func run(ctx context.Context, m *machine.Machine, r *plan.Fetch, env machine.Env) (machine.Env, error) {
	program := m.Unshim(machine.FindProgram(r.Name, m.ProgramFolders()), "", "")
	if program == "" {
		return nil, hint.With(fmt.Errorf("there is no %s among your own programs, and one that an entry names by its path is never run", r.Name),
			"install it, and run mcp-sandbox sandbox-all in a shell that has it on its PATH")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	printer := []string{self, printArgument}
	if runtime.GOOS == "darwin" { // a secret may be called DYLD_..., and a program of the system drops those
		printer = slices.Insert(printer, 0, "/usr/bin/env")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not end within %s", duration.Format(patience)))
	defer cancel()
	var said driver.Tail
	cmd := exec.CommandContext(ctx, program, slices.Concat([]string{"run"}, r.Options, []string{"--"}, printer)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = r.Dir, env.List(), &said, time.Second
	out, err := cmd.Output()
	_, line, printed := bytes.Cut(out, []byte("\n"+marker))
	line, _, whole := bytes.Cut(line, []byte("\n"))
	if text, bad := base64.StdEncoding.DecodeString(string(line)); printed && whole && bad == nil {
		return machine.ParseEnv(strings.Split(string(text), "\x00")), nil
	}
	words := strings.TrimSpace(said.String())
	for _, login := range secret.Find(r.Options, r.Own) {
		words = strings.ReplaceAll(words, login, "***")
	}
	err = fmt.Errorf("%s fetched no secrets: %w\n%s", r.Name, cmp.Or(context.Cause(ctx), err, errors.New("it started nothing")), words)
	return nil, hint.With(err, "check in a terminal that you are signed in to %s, and that it has those secrets", r.Name)
}
