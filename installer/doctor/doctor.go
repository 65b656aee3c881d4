// Package doctor finds out what works on this machine, by starting real sandboxes and trying their isolation from
// inside, and says how to mend what does not. It changes no config, and creates nothing that is billed.
package doctor

import (
	"context"
	"os"
	"slices"

	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/verify"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/progress"
	"mcp-sandbox/internal/state"
)

// Status is the result of a check.
type Status string

// The results. Only Failed is a fault.
const (
	OK      Status = "ok"
	Warning Status = "warning" // it works, with less than it should
	Absent  Status = "absent"  // it is not set up, and no server needs it
	Failed  Status = "failed"
)

// Check is one finding.
type Check struct {
	Part   string `json:"part"`
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// Report is all findings. Its JSON is that of `doctor --json`.
type Report struct {
	Healthy bool    `json:"healthy"`
	Checks  []Check `json:"checks"`
}

// doctor examines one user's set-up.
type doctor struct {
	state    state.Dir
	progress progress.Func
	pull     bool
}

// Examine runs every check. Without pull, it does not try a backend whose image is missing.
func Examine(ctx context.Context, dir state.Dir, pull bool, onProgress progress.Func) Report {
	d := doctor{dir, onProgress, pull}
	policies, checks := d.policies()
	var backends []Check
	if m, err := machine.New(d.state, append(os.Environ(), verify.Variable)); err != nil {
		backends = []Check{fromError("settings", "readable", Failed, err)}
	} else {
		backends = append(d.backends(ctx, m, policies), keys(ctx, m, policies)...)
	}
	checks = slices.Concat(backends, d.machinePolicy(), checks, d.entries(), d.guard())
	return Report{!slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Failed }), checks}
}

func fromError(part, name string, status Status, err error) Check {
	return Check{part, name, status, err.Error(), hint.Of(err)}
}
