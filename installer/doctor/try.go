package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/all"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/state"
	"mcp-sandbox/internal/wipe"
)

// notEnforced names the check for each thing that a driver says it cannot enforce.
const notEnforced = "not enforced"

// isListed reports whether plain doctor names a promise that holds. It names any that fails, and --verify names all.
func isListed(p verify.Promise) bool {
	return slices.Contains([]verify.Promise{
		verify.FilesHidden, verify.PortsClosed, verify.NoDevice, verify.ReadOnlySystem, verify.NoRunningTmp, verify.NoCapabilities,
		verify.NoNamespaces, verify.NoPtrace, verify.ShareWritten, verify.MemoryLimit, verify.ProcessLimit,
	}, p)
}

// try returns what holds on a backend, or why no sandbox starts there.
func (d doctor) try(ctx context.Context, m *machine.Machine, choice sandbox.Choice) ([]Check, error) {
	subject, err := all.New(choice.Backend, m)
	if err != nil {
		return nil, err
	}
	report, err := d.selfTest(ctx, verify.Subject{Driver: subject, Machine: m, Quick: true}, choice)
	if err != nil {
		return nil, err
	}
	var notes []Check
	fixes := map[backend.Gap]string{}
	for _, note := range report.Unenforced {
		note, fix := backend.CutFix(note)
		if gap, ofLimits := backend.GapIn(note); ofLimits {
			fixes[gap] = fix
		} else if strings.Contains(note, "Landlock") {
			fix = cmp.Or(fix, "use Linux with a newer Landlock")
		}
		notes = append(notes, Check{report.Tier, notEnforced, Warning, note, fix})
	}
	limits := map[verify.Promise]backend.Gap{verify.MemoryLimit: backend.MemoryGap, verify.ProcessLimit: backend.ProcessGap}
	checks := []Check{{Part: report.Tier, Name: "starts", Status: OK}}
	for _, f := range report.Findings {
		check := Check{Part: report.Tier, Name: string(f.Promise), Status: OK}
		gap, limit := limits[f.Promise]
		fix, declared := fixes[gap]
		switch {
		case f.Result == verify.Fails && !limit:
			check.Status, check.Detail, check.Fix = Failed, "this does not hold: "+f.Detail, "use another backend, engine or runtime"
		case !isListed(f.Promise), f.Result == verify.Unpromised && !limit:
			continue
		case f.Result == verify.Holds && declared:
			check.Status, check.Detail, check.Fix = Warning, "it stops a process's heap, but not shared memory", fix
		case f.Result == verify.Holds:
		case f.Result == verify.Untried && f.Promise.ControlMayFail(): // it was seen from inside, and only the host cannot compare
		case f.Result == verify.Untried:
			check.Status, check.Detail = Warning, "it could not be tried: "+f.Detail
		case !backend.TraitsOf(choice.Backend).Limits:
			check.Status, check.Detail = Warning, f.Detail
		default:
			check.Status, check.Detail, check.Fix = Warning, "this does not hold", cmp.Or(fix, fixes[backend.SwapGap])
		}
		checks = append(checks, check)
	}
	return slices.Concat(checks, notes), nil
}

// selfTest has its sandboxes on record, so the user's kill switch holds for them.
func (d doctor) selfTest(ctx context.Context, s verify.Subject, choice sandbox.Choice) (verify.Report, error) {
	registration, err := running.Register(d.state, "doctor", "", choice.Backend)
	if err != nil {
		return verify.Report{}, err
	}
	defer registration.Close()
	lease, err := registration.Begin(choice.Backend)
	if err != nil {
		return verify.Report{}, err
	}
	defer lease.End()
	s.Backend, s.Request = choice.Backend, driver.Request{Image: cmp.Or(choice.Image, s.Machine.Settings.NodeImage()), Runtime: choice.Runtime}
	s.Hooks = driver.Hooks{ID: lease.ID, Progress: d.progress, NoPull: !d.pull, Created: lease.Created}
	s.KillSwitch = func(ctx context.Context, h driver.Handle) error { return d.killSwitch(ctx, lease.ID, h) }
	report, err := verify.Run(ctx, s)
	return report, cmp.Or(lease.Check(), err)
}

// killSwitch runs `kill --all` on a state folder of its own, which has only this sandbox on record.
func (d doctor) killSwitch(ctx context.Context, id string, h driver.Handle) error {
	scratch, err := driver.MakeScratch(d.state, id)
	if err != nil {
		return err
	}
	defer wipe.Folder(scratch)
	dir := state.In(scratch)
	registration, err := running.Register(dir, "probe", "", h.Backend)
	if err != nil {
		return err
	}
	defer registration.Close()
	lease, err := registration.Begin(h.Backend)
	if err != nil {
		return err
	}
	if err := cmp.Or(lease.Created(h), lease.Running(time.Now().Add(time.Hour))); err != nil {
		return err
	}
	if _, err := running.KillAll(ctx, dir); err != nil {
		return err
	}
	lease.End()
	if _, err := registration.Begin(h.Backend); !errors.Is(err, running.ErrPaused) {
		return errors.New("another sandbox could start")
	}
	return nil
}
