package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/running"
	"mcp-sandbox/bridge/sandbox"
)

// The probes' limits are small, so that going past them harms nothing where they do not hold.
const (
	memoryLimit, memoryTaken     = 256 << 20, 400 << 20
	processLimit, processesTaken = 16, 300
)

// examination is the probes of one backend.
type examination struct {
	doctor
	machine      *machine.Machine
	choice       sandbox.Choice
	registration *running.Registration
	part         string // the backend, as its checks name it

	mu         sync.Mutex
	unenforced []string
}

// try returns what holds on a backend, or why no sandbox starts there.
func (d doctor) try(ctx context.Context, m *machine.Machine, choice sandbox.Choice) ([]Check, error) {
	registration, err := running.Register(d.state, "doctor", "", choice.Backend)
	if err != nil {
		return nil, err
	}
	defer registration.Close()
	e := &examination{doctor: d, machine: m, choice: choice, registration: registration}
	checks, err := e.isolation(ctx)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	notes := e.unenforced
	e.mu.Unlock()
	memory := e.limit(ctx, "memory limit", probe.Order{Memory: memoryTaken})
	var gaps []Check
	for _, note := range notes {
		fix := "use Linux with a newer Landlock"
		gap, ofLimits := backend.GapIn(note)
		if ofLimits {
			fix = cgroupFix
		}
		// The probe takes private memory, which is stopped without a cgroup too.
		if gap == backend.MemoryGap && memory.Status == OK {
			memory.Status, memory.Detail, memory.Fix = Warning, "it stops a process's heap, but not shared memory", fix
		}
		gaps = append(gaps, Check{e.part, "not enforced", Warning, note, fix})
	}
	return slices.Concat(checks, []Check{memory, e.limit(ctx, "process limit", probe.Order{Processes: processesTaken})}, gaps), nil
}

const cgroupFix = "use cgroup version 2 with cpu, memory and pids delegated to your user, or an engine that runs as root"

func (e *examination) run(ctx context.Context, order probe.Order) (sandbox.Outcome, error) {
	lease, err := e.registration.Begin(e.choice.Backend)
	if err != nil {
		return sandbox.Outcome{}, err
	}
	defer lease.End()
	limits := policy.Limits{Memory: memoryLimit, CPUs: 1, Processes: processLimit}
	if order.Processes > 0 {
		limits.Memory *= 8 // so that it is not memory which stops them
	}
	outcome, err := sandbox.Probe(ctx, e.machine, e.choice, limits, order, driver.Hooks{
		ID: lease.ID, Progress: e.progress, NoPull: !e.pull,
		Created: func(h driver.Handle) error {
			e.part = cmp.Or(h.Tier, h.Backend)
			return lease.Created(h)
		},
		Event: func(text string) {
			if note, ok := strings.CutPrefix(text, "not enforced: "); ok {
				e.mu.Lock()
				defer e.mu.Unlock()
				e.unenforced = append(e.unenforced, note)
			}
		},
	})
	return outcome, cmp.Or(lease.Revoked(), err)
}

func (e *examination) isolation(ctx context.Context) ([]Check, error) {
	file, err := os.CreateTemp(e.state.Root, "probe-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write([]byte("hello"))
			_ = conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	outcome, err := e.run(ctx, probe.Order{File: file.Name(), Port: port})
	if err != nil {
		return nil, err
	}
	var findings []probe.Finding
	if json.Unmarshal([]byte(outcome.Output), &findings) != nil {
		return nil, fmt.Errorf("the probe did not run in the sandbox: %s", outcome.Errors)
	}
	checks := []Check{{Part: e.part, Name: "starts", Status: OK}}
	for _, finding := range append(findings, probe.Finding{Name: "its files are yours", Holds: outcome.Mark != nil && mine(outcome.Mark)}) {
		check := Check{Part: e.part, Name: finding.Name, Status: OK}
		if !finding.Holds {
			check.Status, check.Detail, check.Fix = Failed, "tried from inside, this does not hold", "use another backend, engine or runtime"
		}
		checks = append(checks, check)
	}
	return checks, nil
}

func (e *examination) limit(ctx context.Context, name string, order probe.Order) Check {
	outcome, err := e.run(ctx, order)
	switch {
	case err != nil:
		return fromError(e.part, name, Failed, err)
	case outcome.Output == probe.Begun:
		return Check{Part: e.part, Name: name, Status: OK}
	case outcome.Output == probe.Begun+probe.Satisfied:
		return Check{e.part, name, Warning, "tried from inside, this does not hold", cgroupFix}
	}
	return Check{Part: e.part, Name: name, Status: Warning, Detail: "it could not be tried: " + outcome.Errors}
}
