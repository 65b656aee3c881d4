//go:build linux && amd64

package vm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local"
	"mcp-sandbox/bridge/driver/native"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/plain"
)

// errNoBoot means that the guest never spoke, so nothing of the server has run.
var errNoBoot = errors.New("the virtual machine did not boot")

// nobody is the group that QEMU finds on a file of any group but the user's own.
const nobody = 65534

// vm is the local.Isolated of one machine.
type vm struct {
	hardware
	spec    local.Spec
	program string
	jail    *local.Jail
	qemu    driver.Sandbox // nil until it runs
	console local.Words    // of QEMU and the kernel
	booted  bool
}

func (d vmDriver) create(ctx context.Context, spec local.Spec, qemu string, boots image, emulated bool) (*vm, error) {
	if err := refuseSockets(spec.Mounts); err != nil {
		return nil, err
	}
	v := &vm{hardware: hardwareFor(spec, emulated), spec: spec, program: qemu}
	outer := spec
	outer.Mounts = jailMounts(spec.Mounts, boots, emulated)
	v.limitJail(&outer)
	isolated, err := native.Isolate(ctx, d.machine, outer)
	if err != nil {
		return nil, err
	}
	v.jail = local.NewJail(d.machine, isolated, outer)
	return v, nil
}

func (v *vm) Handle() driver.Handle {
	h := v.jail.Handle()
	h.Backend, h.Tier = backend.VM, tier(v.emulated)
	return h
}

func (v *vm) Start(ctx context.Context, p *wire.Process) (_ io.ReadWriteCloser, _ []string, err error) {
	limit := kvmBoots
	if v.emulated {
		limit = emulatedBoots
	}
	qemu := jailRules(p)
	qemu.Argv, qemu.Dir = append([]string{v.program}, v.arguments()...), "/"
	if v.qemu, err = v.jail.Run(ctx, qemu, limit+time.Minute, &v.console); err != nil {
		return nil, nil, err
	}
	if err := v.awaitGuest(ctx, limit); err != nil {
		return nil, nil, err
	}
	// The machine's kernel is to refuse nothing that a group of the user's allows. The host's has the last word.
	p.User = &wire.User{UID: v.spec.Platform.UID, GID: v.spec.Platform.GID}
	if groups, _ := os.Getgroups(); len(groups) > 0 {
		p.User.Groups = []int{nobody}
	}
	boot := wire.Boot{Layout: machineLayout(v.spec), Now: time.Now(), Memory: v.spec.Memory, Processes: v.spec.Processes}
	if v.spec.CPUs < float64(v.cpus) {
		boot.CPUs = v.spec.CPUs
	}
	return port{v.qemu}, nil, wire.Send(v.qemu, boot)
}

func (v *vm) awaitGuest(ctx context.Context, limit time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stop := context.AfterFunc(waiting, v.qemu.Kill)
	var exit driver.Exit
	err := wire.Receive(v.qemu, wire.FromGuest, &wire.Answer{})
	if err != nil {
		exit = v.qemu.Wait()
	}
	switch inTime := stop(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case !inTime:
		return fmt.Errorf("%w within %v", errNoBoot, limit)
	case exit.Code == driver.KilledCode: // which says nothing against KVM
		return errors.New("the virtual machine was ended from outside while it booted")
	case err != nil:
		return fmt.Errorf("%w: %s", errNoBoot, v.lastWords())
	}
	v.booted = true
	return nil
}

// lastWords leaves out the kernel's panic that follows the guest's exit.
func (v *vm) lastWords() string {
	words := strings.TrimSpace(v.console.String())
	if before, _, panicked := strings.Cut(words, "\n["); panicked && !strings.HasPrefix(before, "[") {
		words = strings.TrimSpace(before)
	}
	return plain.Line(words)
}

// port is the stream to the guest. To hang up ends QEMU, whatever the machine makes of it.
type port struct{ driver.Sandbox }

func (p port) Close() error {
	p.Kill()
	return p.Sandbox.Close()
}

func (*vm) Stdio() (io.WriteCloser, io.ReadCloser) { return nil, nil }

func (v *vm) Remove() local.ExitDetails {
	details := v.jail.Remove()
	if v.booted {
		details.Words = v.lastWords()
	}
	return details
}
