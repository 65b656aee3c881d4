package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/progress"
	"mcp-sandbox/internal/state"
)

// The further results of a self-test.
const (
	Untried    Status = "untried"    // its control failed, or its probe did not run
	Unpromised Status = "unpromised" // the backend or this machine says that it does not hold
)

// Verification is the outcome of a self-test, with nothing that tells whose machine it is. Its JSON is that of `doctor --verify --json`.
type Verification struct {
	Report
	System
	Backends []Tried `json:"backends"`
}

// Tried is a backend on which sandboxes started.
type Tried struct {
	Part   string `json:"part"`
	Engine string `json:"engine,omitempty"` // with its version and its runtime
	Kernel string `json:"kernel"`           // as a sandbox names it
}

// IsPromise reports whether a check of a Verification is of a promise, and not of a start or a driver's note.
func (c Check) IsPromise() bool {
	return !slices.Contains([]string{"start", "starts", "complete", notEnforced}, c.Name)
}

// described is a driver that can name the program which isolates for it, once it is open.
type described interface{ Describe(context.Context) string }

// Verify tries every promise on the backend with that name. With none, it tries each that auto may pick and that works here, and
// the one of the settings. An error says that it could not begin.
func Verify(ctx context.Context, dir state.Dir, name string, pull bool, onProgress progress.Func) (Verification, error) {
	d := doctor{dir, onProgress, pull}
	if err := backend.Check(name); err != nil {
		return Verification{}, err
	}
	if !backend.TraitsOf(name).Local {
		return Verification{}, hint.With(fmt.Errorf("--verify cannot try %s, which is not on this machine", name), "mcp-sandbox doctor checks its key")
	}
	m, err := machine.New(dir, append(os.Environ(), verify.Variable))
	if err = cmp.Or(err, running.CheckKillSwitch(dir)); err != nil {
		return Verification{}, err
	}
	needed, names := name, []string{name}
	if !backend.Chosen(name) {
		needed, names = m.Settings.Backend, backend.With(func(t backend.Traits) bool { return t.Automatic })
		if backend.ChosenLocal(needed) && !slices.Contains(names, needed) {
			names = append(names, needed)
		}
	}
	v := Verification{System: describeSystem(), Backends: []Tried{}}
	for i, name := range names {
		choice := sandbox.Choice{Backend: name}
		if backend.TraitsOf(name).Images {
			choice.Runtime = m.Settings.Runtime
		}
		part := backend.Describe(name, choice.Runtime, false)
		d.progress.Begin(i+1, len(names), "Trying %s", part)
		err := d.verify(ctx, m, choice, &v)
		if errors.Is(err, driver.ErrNotPulled) {
			err = hint.With(err, "mcp-sandbox doctor --verify --pull")
		}
		switch {
		case ctx.Err() != nil, errors.Is(err, running.ErrPaused), errors.Is(err, running.ErrKilled):
			return Verification{}, cmp.Or(context.Cause(ctx), err)
		case err != nil && name == needed:
			v.Checks = append(v.Checks, fromError(part, "starts", Failed, err))
		case err != nil:
			v.Checks = append(v.Checks, fromError(part, "starts", Absent, err))
		}
	}
	failed := func(c Check) bool { return c.Status == Failed }
	if len(v.Backends) == 0 && !slices.ContainsFunc(v.Checks, failed) {
		v.Checks = append(v.Checks, Check{"sandboxes", "start", Failed, "no local backend works", "mend one of those above"})
	}
	v.Healthy = !slices.ContainsFunc(v.Checks, failed)
	v.anonymize(thisUser(dir))
	return v, nil
}

// verify adds what it finds on one backend to v.
func (d doctor) verify(ctx context.Context, m *machine.Machine, choice sandbox.Choice, v *Verification) error {
	subject, err := all.New(choice.Backend, m)
	if err != nil {
		return err
	}
	report, err := d.selfTest(ctx, verify.Subject{Driver: subject, Machine: m}, choice)
	if err != nil {
		return err
	}
	tried := Tried{Part: report.Tier, Kernel: report.Kernel}
	if engine, ok := subject.(described); ok {
		tried.Engine = engine.Describe(ctx)
	}
	v.Backends = append(v.Backends, tried)
	statuses := map[verify.Result]Status{verify.Holds: OK, verify.Fails: Failed, verify.Untried: Untried, verify.Unpromised: Unpromised}
	for _, f := range report.Findings {
		detail, fix := backend.CutFix(f.Detail)
		v.Checks = append(v.Checks, Check{report.Tier, string(f.Promise), statuses[f.Result], detail, fix})
	}
	if !report.Complete() {
		v.Checks = append(v.Checks, Check{report.Tier, "complete", Failed, "no, as a promise is untried that every machine can try", "run it again, and report it if that stays so"})
	}
	for _, note := range report.Unenforced {
		if !slices.ContainsFunc(report.Findings, func(f verify.Finding) bool { return f.Detail == note }) {
			note, fix := backend.CutFix(note)
			v.Checks = append(v.Checks, Check{report.Tier, notEnforced, Unpromised, note, fix})
		}
	}
	return nil
}
