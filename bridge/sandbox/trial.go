package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/guest/trial"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// Trial is a sandbox like a server's, with the public network, that runs a trial.Order.
type Trial struct {
	State   state.Dir
	Environ []string
	Choice  Choice
	Limits  policy.Limits
}

// Outcome is what a trial printed, and what can be seen of it from outside.
type Outcome struct {
	Output, Errors string
	Mark           os.FileInfo // the file that it left in its share, if any
}

// Run fills in the order's folder and carries it out.
func (t Trial) Run(ctx context.Context, order trial.Order, hooks Hooks) (Outcome, error) {
	m, err := machine.New(t.State, t.Environ, nil)
	if err != nil {
		return Outcome{}, err
	}
	r := &Recipe{Backend: t.Choice.Backend, machine: m, policy: &policy.Policy{Image: t.Choice.Image, Runtime: t.Choice.Runtime}}
	s, err := r.openSite(ctx, hooks)
	if err != nil {
		return Outcome{}, err
	}
	share, err := s.makeScratch()
	if err != nil {
		return Outcome{}, err
	}
	defer wipe.Folder(share)
	order.Folder, order.File = wire.HomeDir, inside(order.File)
	// Granting another host on the order's port opens the guest's side, so that it is the bridge which refuses.
	port, _ := strconv.ParseUint(order.Port, 10, 16)
	rules := egress.Rules{Mode: address.Public, PublicHosts: []address.Host{{Name: "trial.invalid", Port: uint16(port)}}}
	var errs tail
	process, err := s.boot(ctx, plan{
		argv: []string{wire.GuestPath, wire.Arg, trial.Role}, env: map[string]string{"GOMAXPROCS": "1"}, home: share,
		rules: func() egress.Rules { return rules }, limits: t.Limits, ttl: time.Minute, stderr: &errs, event: s.hooks.Event,
	})
	if err != nil {
		return Outcome{}, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	var output bytes.Buffer
	err = json.NewEncoder(process.Stdin).Encode(order)
	_, _ = io.Copy(&output, io.LimitReader(process.Stdout, 1<<20))
	process.Wait()
	mark, _ := os.Lstat(filepath.Join(share, trial.Mark))
	return Outcome{output.String(), errs.String(), mark}, cmp.Or(ctx.Err(), err)
}
