//go:build linux && amd64

package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/atomicfile"
	"mcp-sandbox/internal/hint"
)

// Check boots nothing, and writes nothing.
func (d vmDriver) Check(ctx context.Context, r driver.Request, progress io.Writer) error {
	_, k, err := d.parts()
	if err == nil {
		_, err = k.modules(ctx)
	}
	if err = cmp.Or(err, checkStatic(ownProgram)); err != nil {
		return err
	}
	if err := d.jails.Check(ctx, r, progress); err != nil {
		return fmt.Errorf("QEMU cannot be confined, as %w", err)
	}
	return nil
}

// parts finds what a machine takes, and names all that is missing at once.
func (d vmDriver) parts() (qemu string, k kernel, err error) {
	qemu, qemuErr := findQEMU()
	k, kernelErr := findKernel(d.machine.Dir, d.machine.Settings.VMKernel)
	missing := []error{qemuErr, kernelErr}
	if !d.emulates() {
		missing = append(missing, checkKVM(kvmDevice, cpuInfo()))
	}
	for _, next := range missing {
		if err != nil && next != nil {
			err = hint.With(fmt.Errorf("%w; and %w", err, next), "%s; and %s", hint.Of(err), hint.Of(next))
		}
		err = cmp.Or(err, next)
	}
	return qemu, k, err
}

// Open describes the native backend's inside, as a machine has the same files.
func (d vmDriver) Open(ctx context.Context, r driver.Request, h driver.Hooks) (plan.Platform, error) {
	if _, _, err := d.parts(); err != nil {
		return plan.Platform{}, err
	}
	return d.jails.Open(ctx, r, h)
}

func (d vmDriver) Start(ctx context.Context, p *plan.Plan, h driver.Hooks) (driver.Sandbox, error) {
	emulated := d.emulates()
	s, err := d.start(ctx, p, h, emulated)
	if !emulated && errors.Is(err, errNoBoot) {
		if !d.machine.Settings.VMEmulate.On() {
			return nil, hint.With(fmt.Errorf("under KVM, %w", err), "KVM may not work here, as inside many virtual machines: try another vm_kernel, %s", orEmulate)
		}
		h.Event(fmt.Sprintf("under KVM, %v; so it is emulated, as vm_emulate allows", err))
		if s, err = d.start(ctx, p, h, true); err == nil { // so the fault is KVM's, and not the kernel's
			_ = atomicfile.Write(d.kvmFailedPath(), nil) // without it, the next start waits again
		}
	}
	switch {
	case errors.Is(err, local.ErrGuestFailed):
		return nil, cmp.Or(d.Check(ctx, driver.Request{}, h.Progress), err) // which knows how to mend the usual cause
	case errors.Is(err, errNoBoot):
		return nil, hint.With(err, "%s", otherKernel(d.machine.Dir))
	}
	return s, err
}

func (d vmDriver) start(ctx context.Context, p *plan.Plan, h driver.Hooks, emulated bool) (driver.Sandbox, error) {
	qemu, k, err := d.parts()
	if err != nil {
		return nil, err
	}
	boots, err := openImage(ctx, d.machine.Dir, k, emulated)
	if err != nil {
		return nil, err
	}
	tell := h.Event
	h.Event = func(text string) {
		if !strings.HasSuffix(text, wire.SocketsReachable) { // the host's sockets are out of another kernel's reach
			tell(text)
		}
	}
	var made *vm
	inner, err := local.Start(ctx, d.machine, p, h, func(ctx context.Context, spec local.Spec) (_ local.Isolated, err error) {
		made, err = d.create(ctx, spec, qemu, boots, emulated)
		return made, err
	})
	if err != nil {
		return nil, err
	}
	s := sandbox{inner, inner.(driver.Inbound), made.qemu}
	_, _ = s.jail.SetDeadline(s.Deadline().Add(jailGrace))
	return s, nil
}

// jailGrace lets the guest in the machine get to the deadline first, and say so.
const jailGrace = time.Second

// sandbox is the server's, whose deadline its jail keeps too. So it holds against the machine's kernel, while the bridge
// is stopped, and when the host has slept.
type sandbox struct {
	driver.Sandbox
	driver.Inbound
	jail driver.Sandbox
}

func (s sandbox) SetDeadline(t time.Time) (time.Time, error) {
	_, _ = s.jail.SetDeadline(t.Add(jailGrace)) // if the jail has ended, so has the sandbox
	return s.Sandbox.SetDeadline(t)
}

// Describe tells doctor what runs the machines.
func (d vmDriver) Describe(context.Context) string {
	qemu, k, _ := d.parts() // Open has found them
	return qemu + " with " + k.path
}
