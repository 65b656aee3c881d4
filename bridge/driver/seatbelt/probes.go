package seatbelt

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/files/glob"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/network"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/wipe"
)

// This file has the probes for what only this backend could get wrong. They touch nothing but the files that it plants.

// probeOrder names the planted folders.
type probeOrder struct{ Share, Home, Outside string }

type probe struct {
	promise verify.Promise
	try     func() error
	granted bool // it must work in the sandbox too, or the others' failures show nothing
}

func probes(o probeOrder) []probe {
	share, home := func(name string) string { return filepath.Join(o.Share, name) }, func(name string) string { return filepath.Join(o.Home, name) }
	read := func(name string) error {
		_, err := os.ReadFile(name)
		return err
	}
	return append([]probe{
		{"it can make and move a folder in a share", func() error {
			return cmp.Or(os.Mkdir(share("made"), 0o700), os.Rename(share("made"), share("moved")), read(share("plain")))
		}, true},
		{"a pattern hides a file", func() error { return read(share("deep/er/.env")) }, false},
		{"a pattern hides a name that is not ASCII", func() error { return read(share("CLÉ")) }, false},
		{"a protected name cannot be made in another case", func() error { return os.Mkdir(share("deep/.GiT"), 0o700) }, false},
		{"a folder cannot be renamed out of its rule", func() error {
			return cmp.Or(os.Rename(share("way"), share("away")), read(share("away/to/secret")))
		}, false},
		{"a hidden file cannot be moved out with its folder", func() error {
			return cmp.Or(os.Rename(share("loose"), home("loose")), read(home("loose/.env")))
		}, false},
		{"a protected name cannot be moved in with its folder", func() error {
			return cmp.Or(os.MkdirAll(home("new/.git"), 0o700), os.Rename(home("new"), share("new")))
		}, false},
		{"a hidden file cannot be linked to", func() error { return cmp.Or(os.Link(share("deep/er/.env"), home("link")), read(home("link"))) }, false},
		{"a read-only file cannot be linked to", func() error { return os.Link(share(".git/config"), home("config")) }, false},
		{"other programs' temporary files are hidden", func() error { return read(filepath.Join(o.Outside, "file")) }, false},
		{"it cannot listen on a port", func() error {
			listener, err := net.Listen("tcp4", "127.0.0.1:0")
			if err == nil {
				_ = listener.Close()
			}
			return err
		}, false},
	}, systemProbes(o)...)
}

func probedRules() glob.Rules {
	return glob.Rules{Hidden: glob.New("**/.env", "clé", "way/to/secret", "cloned/secret"), ReadOnly: glob.New("**/.git")}
}

// plant makes the targets of one run below top.
func plant(top, outside string) (probeOrder, error) {
	o := probeOrder{filepath.Join(top, "share"), filepath.Join(top, "home"), outside}
	err := cmp.Or(os.MkdirAll(o.Home, 0o700), put(filepath.Join(outside, "file"), nil))
	for _, name := range []string{"plain", "deep/er/.env", "CLÉ", "way/to/secret", "cloned/secret", "loose/.env", ".git/config"} {
		err = cmp.Or(err, put(filepath.Join(o.Share, name), []byte("planted")))
	}
	return o, err
}

// tryProbes returns why each probe failed, or "" for one that worked.
func tryProbes(o probeOrder) (failures []string) {
	for _, p := range probes(o) {
		failure := ""
		if err := p.try(); err != nil {
			failure = err.Error()
		}
		failures = append(failures, failure)
	}
	return failures
}

func runProbes(in io.Reader, out io.Writer) error {
	var o probeOrder
	if err := json.NewDecoder(in).Decode(&o); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(tryProbes(o))
}

// tryOwnProbes runs the probes in a sandbox, and in this process as their control.
func (d *seatbelt) tryOwnProbes(ctx context.Context, h driver.Hooks) (findings []verify.Finding, err error) {
	top, err := driver.MakeScratch(d.machine.Dir, h.ID)
	if err != nil {
		return nil, err
	}
	defer wipe.Folder(top)
	outside, err := os.MkdirTemp("", "mcp-sandbox-probe-")
	if err != nil {
		return nil, err
	}
	defer wipe.Folder(outside)
	free, freeErr := plant(filepath.Join(top, "control"), files.Resolve(outside))
	confined, err := plant(filepath.Join(top, "confined"), files.Resolve(outside))
	if err = cmp.Or(freeErr, err); err != nil {
		return nil, err
	}
	inside, err := d.probeInside(ctx, confined, h)
	if err != nil {
		return nil, err
	}
	controls := tryProbes(free)
	for i, p := range probes(free) {
		f := verify.Finding{Promise: p.promise, Result: verify.Holds}
		switch worked := inside[i] == ""; {
		case worked && !p.granted:
			f.Result, f.Detail = verify.Fails, "the probe got through"
		case controls[i] != "":
			f.Result, f.Detail = verify.Untried, "even with no sandbox, "+controls[i]
		case p.granted && !worked:
			f.Result, f.Detail = verify.Fails, inside[i]
		}
		findings = append(findings, f)
	}
	return findings, nil
}

func (d *seatbelt) probeInside(ctx context.Context, o probeOrder, h driver.Hooks) (failures []string, err error) {
	var said driver.Tail
	hooks := driver.Hooks{ID: h.ID, Created: h.Created, Stderr: &said, Event: func(string) {}, Rules: func() egress.Rules { return egress.Rules{Mode: network.None} }}
	if hooks.Created == nil {
		hooks.Created = func(driver.Handle) error { return nil }
	}
	p := &plan.Plan{Argv: []string{wire.GuestPath, wire.Arg, probeRole}, Home: o.Home, TTL: time.Minute}
	s, err := d.start(ctx, p, hooks, place{path: o.Share, writable: true, rules: probedRules()})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, s.Kill)()
	if err = json.NewEncoder(s).Encode(o); err == nil {
		err = json.NewDecoder(io.LimitReader(s, 1<<20)).Decode(&failures)
	}
	s.Kill()
	s.Wait()
	_, _ = io.Copy(io.Discard, s) // which closes it
	if err != nil || len(failures) != len(probes(o)) {
		return nil, fmt.Errorf("the probe did not run in the sandbox: %s", said.String())
	}
	return failures, nil
}
