//go:build unix

package seatbelt

import (
	"context"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/machine"
)

// NewWith returns the driver with a stand-in for sandbox-exec, on a made-up system. A nil selfTest keeps the real one.
func NewWith(m *machine.Machine, standIn string, system *string, selfTest func() error) driver.Driver {
	d := New(m).(tested)
	d.sandboxExec, d.system = standIn, func() (string, error) { return *system, nil }
	if selfTest != nil {
		d.selfTest = func(context.Context, driver.Hooks) error { return selfTest() }
	}
	return d
}

// Ungated is a driver from NewWith, less its self-test.
func Ungated(d driver.Driver) *seatbelt { return d.(tested).seatbelt } //nolint:revive // for TryOwnProbes

var (
	Verdict      = verdict
	TryOwnProbes = (*seatbelt).tryOwnProbes
)

// Runs reports whether a process is there, and has not ended.
func Runs(pid int) bool {
	table, _ := processes()
	for _, p := range table {
		if p.PID == pid {
			return !p.ended
		}
	}
	return false
}

// Born is what a Handle has for a process.
func Born(pid int) string { return identify(pid).Born }
