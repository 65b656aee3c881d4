package seatbelt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/state"
)

const (
	passFormat = 1
	passFile   = "passed.toml"
)

// pass records that the self-test has passed, and with what.
type pass struct {
	Format  int    `toml:"format"`
	System  string `toml:"system" comment:"The self-test runs again when either of these changes."`
	Product string `toml:"product"`
}

// productVersion tells both this program's file and the code that runs, which differ once an upgrade has replaced the file.
func productVersion() (string, error) {
	self, err := ownProgram()
	if err != nil {
		return "", err
	}
	file, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	build, _ := debug.ReadBuildInfo()
	return fmt.Sprintf("%s-%.8x", peek.Fingerprint(self, file), sha256.Sum256(fmt.Append(nil, build, baseRules, closedRules))), nil
}

// prove returns nil if the self-test has passed on this system with this program, and runs it if that is not on record.
// A failure is not recorded, so the next start tries again.
func (d tested) prove(ctx context.Context, system string, h driver.Hooks) error {
	product, err := productVersion()
	if err != nil {
		return errNoWatcher(err)
	}
	dir, wanted := d.machine.Dir, pass{passFormat, system, product}
	path := dir.Path(folder, passFile)
	passed := func() (bool, error) {
		var stored pass
		err := state.ReadTOML(path, passFormat, &stored)
		if errors.Is(err, state.ErrNewer) {
			return false, err
		}
		return err == nil && stored == wanted, nil
	}
	if ok, err := passed(); ok || err != nil {
		return err
	}
	unlock, err := dir.Lock(ctx, folder) // clients start their servers all at once
	if err != nil {
		return err
	}
	defer unlock()
	if ok, err := passed(); ok || err != nil {
		return err
	}
	if h.Progress != nil {
		fmt.Fprintf(h.Progress, "testing %s on this machine\n", label)
	}
	if err := d.selfTest(ctx, h); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return hint.With(fmt.Errorf("%s is refused, as it did not pass its self-test: %w", label, err), useDocker)
	}
	if _, err := dir.Mkdir(folder); err != nil {
		return err
	}
	return state.WriteTOML(path, wanted)
}

// Disproved implements verify.Proven.
func (d tested) Disproved() { _ = os.Remove(d.machine.Dir.Path(folder, passFile)) }

// selfTest is the probes of `doctor --verify`, and this backend's own.
func (d *seatbelt) selfTest(ctx context.Context, h driver.Hooks) error {
	report, err := verify.Run(ctx, verify.Subject{Backend: backend.Seatbelt, Driver: d, Machine: d.machine, Hooks: h})
	if err != nil {
		return err
	}
	own, err := d.tryOwnProbes(ctx, h)
	if err != nil {
		return err
	}
	report.Findings = append(report.Findings, own...)
	return verdict(report)
}

// verdict takes a probe that could not run for a failure. It names what got through first.
func verdict(report verify.Report) error {
	const mostNamed = 3
	bad := append(report.With(verify.Fails), report.With(verify.Untried)...)
	if len(bad) == 0 && len(report.With(verify.Holds)) > 0 {
		return nil
	}
	var reasons []string
	for _, f := range bad[:min(len(bad), mostNamed)] {
		reasons = append(reasons, fmt.Sprintf("%q %s (%s)", f.Promise, map[verify.Result]string{verify.Fails: "fails", verify.Untried: "could not be tried"}[f.Result], f.Detail))
	}
	if len(bad) > mostNamed {
		reasons = append(reasons, fmt.Sprintf("and %d more", len(bad)-mostNamed))
	} else if len(bad) == 0 {
		reasons = []string{"no probe ran"}
	}
	return errors.New(strings.Join(reasons, "; "))
}
