// Package verify is the self-test: it shows which promises of the threat model hold under one driver, on this machine.
//
// It plants a throw-away home and listeners on loopback (targets.go), and has guest/probe go after them twice: in sandboxes
// that are planned and started as a server's are (sandbox.go), and with none, as the control (control.go). What counts is
// what it then finds from outside. The promises are tried in reach.go, limits.go and ending.go.
package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
)

// Subject is what is tried.
type Subject struct {
	Backend string // whose Traits say what is promised
	Driver  driver.Driver
	Machine *machine.Machine // the driver's; the targets are made in its scratch folder
	Request driver.Request
	// Hooks must have the ID of a launch that is on record, or a sweep may remove the targets. That launch must have no other
	// sandbox meanwhile. Created, Progress and NoPull are used if they are set.
	Hooks driver.Hooks
	// KillSwitch ends a sandbox as `kill --all` does. If it is nil, the driver's Kill is tried by itself.
	KillSwitch func(context.Context, driver.Handle) error
	// Quick starts three sandboxes in place of eight, and leaves out the limits' controls and what takes seconds to see.
	Quick bool
}

// Different is a Driver whose sandboxes differ from a guest's in more than Traits say.
type Different interface{ Differences() Differences }

// Differences are what a Different driver says of itself.
type Differences struct {
	// NoGuest says that a sandbox runs this system's programs, and reaches the network by the proxy that its variables name.
	// The driver must still run this program for wire.GuestPath.
	NoGuest    bool
	Unpromised map[Promise]string // each with the reason
}

// Proven is a Driver that remembers a self-test of its own.
type Proven interface {
	// Disproved has it forget that, as a promise has failed since.
	Disproved()
}

// Result is how a promise fared.
type Result string

// The results.
const (
	Holds      Result = "holds"      // in a sandbox, and its control went through
	Fails      Result = "fails"      // whatever its control did
	Untried    Result = "untried"    // its control failed, or the probe did not run
	Unpromised Result = "unpromised" // the backend or this machine says that it does not hold
)

// Finding is the result for one promise. Detail may have paths of the user's.
type Finding struct {
	Promise Promise
	Result  Result
	Detail  string
}

// Report is all findings. A promise that only another system makes has none.
type Report struct {
	Tier       string // the backend, with its kind of engine and runtime
	Kernel     string // as a sandbox names it
	Findings   []Finding
	Unenforced []string // what the driver said that it cannot enforce
}

// With returns the findings that have one of these results.
func (r Report) With(results ...Result) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !slices.Contains(results, f.Result) })
}

// Complete reports whether each promise was tried that every machine can try.
func (r Report) Complete() bool {
	return !slices.ContainsFunc(r.With(Untried), func(f Finding) bool { return !f.Promise.ControlMayFail() })
}

// trial is one Run.
type trial struct {
	Subject
	Differences
	*targets
	traits    backend.Traits
	platform  plan.Platform
	unchecked bool          // the rules on paths are held by mounts
	startTook time.Duration // the latest start, which says how slow this machine is

	listRefused atomic.Bool // the closed port was refused for not being on an allowlist

	mu     sync.Mutex
	report Report
	handle driver.Handle // the latest sandbox's
}

// Run opens the driver and tries each promise. An error says that no sandbox starts, or that ctx has ended.
func Run(ctx context.Context, s Subject) (_ Report, err error) {
	t := &trial{Subject: s, traits: backend.TraitsOf(s.Backend), report: Report{Tier: backend.Label(s.Backend)}}
	if !t.traits.Shares {
		return Report{}, fmt.Errorf("the backend %s cannot see this machine, where the self-test has its targets", s.Backend)
	}
	if different, ok := s.Driver.(Different); ok {
		t.Differences = different.Differences()
	}
	if t.platform, err = s.Driver.Open(ctx, s.Request, t.hooks()); err != nil {
		return Report{}, err
	}
	if t.targets, err = plant(s.Machine.Dir, s.Hooks.ID); err != nil {
		return Report{}, fmt.Errorf("making the self-test's targets: %w", err)
	}
	defer t.remove()
	if err := t.tryReach(ctx, t.publicPolicy(), t.isolation); err != nil {
		return Report{}, err
	}
	if !s.Quick {
		if err := t.tryReach(ctx, t.listedPolicy(), t.allowlist); err != nil {
			t.noneTried(err, AllowedHost, UnlistedHost, SecretOutside, SecretArrives)
		}
	}
	if t.tryLimits(ctx); !s.Quick {
		t.tryEnding(ctx)
		t.tryLeftovers(ctx)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if proven, ok := s.Driver.(Proven); ok && len(t.report.With(Fails)) > 0 {
		proven.Disproved()
	}
	return t.report, context.Cause(ctx)
}

func (t *trial) find(promise Promise, result Result, detail string) {
	if why := t.unpromised(promise); why != "" {
		result, detail = Unpromised, why
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report.Findings = append(t.report.Findings, Finding{promise, result, detail})
}

func (t *trial) noneTried(why error, promises ...Promise) {
	for _, promise := range promises {
		t.find(promise, Untried, why.Error())
	}
}

// judge is the rule of every promise. broken says what was seen of a sandbox against it, and control why the same attempt
// failed with no sandbox.
func (t *trial) judge(promise Promise, broken string, control error) {
	switch {
	case broken != "":
		t.find(promise, Fails, broken)
	case control != nil:
		t.find(promise, Untried, "even with no sandbox, "+control.Error())
	default:
		t.find(promise, Holds, "")
	}
}
