package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/bridge/sandbox/monitor"
	"mcp-sandbox/bridge/sandbox/userdata"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/wipe"
)

// Process is a server that runs in its sandbox.
type Process struct {
	driver.Sandbox
	Monitor *monitor.Monitor

	cleanUp func()
}

// Write first tells the sandbox of a changed policy, since a request that follows an `allow` must find the port open.
func (p *Process) Write(b []byte) (int, error) {
	p.Monitor.Apply()
	return p.Sandbox.Write(b)
}

// Wait also removes what went with the sandbox, so it must be called.
func (p *Process) Wait() driver.Exit {
	defer p.cleanUp()
	defer p.Monitor.Review(false) // for what the server left behind
	return p.Sandbox.Wait()
}

// start is a driver that is open for the sandboxes of one start: those that install, and the server's.
type start struct {
	machine *machine.Machine
	driver  driver.Driver
	hooks   driver.Hooks
	ceiling system.Policy
	undo    []func() // for when the last of them has ended
}

func open(ctx context.Context, m *machine.Machine, name string, r driver.Request, hooks driver.Hooks) (*start, plan.Platform, error) {
	d, err := all.New(name, m)
	if err != nil {
		return nil, plan.Platform{}, err
	}
	platform, err := d.Open(ctx, r, hooks)
	return &start{machine: m, driver: d, hooks: hooks}, platform, err
}

// openFor opens the driver of a server.
func openFor(ctx context.Context, in *plan.Inputs, hooks driver.Hooks) (*start, plan.Platform, error) {
	if in.Err != nil && in.Policy.Traits().Shares {
		return nil, plan.Platform{}, in.Err
	}
	command := in.Invocation.Command
	image := cmp.Or(in.Policy.Image, imageFor(in.Machine.Settings, command, in.Policy.Known))
	s, platform, err := open(ctx, in.Machine, in.Policy.Backend, driver.Request{Image: image, Runtime: in.Policy.Runtime, Docker: command.Docker}, hooks)
	if err == nil {
		s.ceiling = in.Policy.System
	}
	return s, platform, err
}

// fixed returns the rules of an install, a build or a setup, less the hosts that the machine policy denies.
func (s *start) fixed(rules egress.Rules) func() egress.Rules {
	rules = rules.Without(s.ceiling.DeniedHosts, s.ceiling.HostRefusal())
	return func() egress.Rules { return rules }
}

func (s *start) cleanUp() {
	for _, undo := range s.undo {
		undo()
	}
}

// Start runs the server in a fresh sandbox, installing it first if need be. ctx covers only the start. It fills in
// the hooks' Rules and Report.
func Start(ctx context.Context, in *plan.Inputs, hooks driver.Hooks) (*Process, error) {
	s, platform, err := openFor(ctx, in, hooks)
	if err != nil {
		return nil, err
	}
	process, err := s.server(ctx, in, platform)
	if err != nil {
		s.cleanUp()
	}
	return process, err
}

func (s *start) server(ctx context.Context, in *plan.Inputs, platform plan.Platform) (*Process, error) {
	watcher := monitor.New(in, s.hooks.Event)
	p, err := plan.Begin(ctx, in, platform)
	if s.tellNotes(p); err == nil && in.Policy.Traits().Shares {
		err = s.prepare(ctx, in, p)
	}
	if err != nil {
		return nil, err
	}
	server, err := watcher.Start(ctx, s.driver, p, s.hooks)
	if err != nil {
		return nil, err
	}
	return &Process{server, watcher, sync.OnceFunc(s.cleanUp)}, nil
}

func (s *start) tellNotes(p *plan.Plan) {
	for _, note := range p.Notes {
		s.hooks.Event(note)
	}
	p.Notes = nil
}

// home makes the server's private home, which lasts if the server has a name.
func (s *start) home(in *plan.Inputs) (string, error) {
	if in.Run.Name == "" || in.Staged() {
		home, err := driver.MakeScratch(s.machine.Dir, s.hooks.ID)
		if err == nil {
			s.undo = append(s.undo, func() { wipe.Folder(home) })
		}
		return home, err
	}
	home, err := s.machine.Dir.Mkdir("homes", in.Run.Name)
	if err != nil {
		return "", err
	}
	return peek.Real(home)
}

// prepare finishes the plan, and makes what it needs on this machine.
func (s *start) prepare(ctx context.Context, in *plan.Inputs, p *plan.Plan) error {
	installed, err := s.install(ctx, in.Policy, p)
	if err == nil {
		err = s.build(ctx, in.Policy, p)
	}
	if err != nil {
		return err
	}
	home, err := s.home(in)
	if err == nil {
		err = p.Finish(ctx, in, installed, home)
	}
	if err == nil {
		err = s.moveEmptyProject(in, p)
	}
	if s.tellNotes(p); err != nil {
		return err
	}
	for _, folder := range []string{p.Home, cmp.Or(p.Output, p.Home)} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return hint.With(err, "make %s writable", s.machine.Dir.Root)
		}
	}
	for _, c := range p.Copies {
		if err := c.Unpack(); err != nil {
			return fmt.Errorf("--fs %s: %w", c.Path, err)
		}
	}
	if p.Setup != nil {
		if err := s.runSetup(ctx, in.Policy, p.Setup); err != nil {
			return err
		}
	}
	if p.Browser != "" {
		userdata.DropBrowserLocks(p.Home)
	}
	if p.Name == "" {
		return nil
	}
	// The old server goes on storing things outside until its client is restarted.
	copied, err := userdata.Of(s.machine, p.Name, in.Policy, in.Invocation.Command).In(ctx)
	for _, pair := range copied.Clashes {
		s.hooks.Event(fmt.Sprintf("both %s and %s have changed; the server uses the second", pair.Original, pair.Copy))
	}
	for _, pair := range copied.Items {
		s.hooks.Event(fmt.Sprintf("copied %s to %s", pair.Original, pair.Copy))
	}
	for _, pair := range copied.Taken {
		s.hooks.Event(fmt.Sprintf("what is denied of %s was moved from the server's copy to %s", pair.Original, pair.Copy))
	}
	if p.Withheld = copied.Withheld; len(p.Withheld) > 0 {
		s.hooks.Event(fmt.Sprintf("not copied, as they seem to hold credentials: %q", p.Withheld))
	}
	return err
}

// job starts a sandbox that is not the server's, with fixed rules.
func (s *start) job(ctx context.Context, p *plan.Plan, rules egress.Rules, stderr io.Writer, event func(string)) (driver.Sandbox, error) {
	p.Network, p.Ports = rules.Mode != network.None, wire.Ports{Outward: rules.Ports("")}
	hooks := s.hooks
	hooks.Rules, hooks.Stderr, hooks.Event = s.fixed(rules), stderr, event
	return s.driver.Start(ctx, p, hooks)
}
