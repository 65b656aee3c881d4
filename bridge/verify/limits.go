package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/policy"
)

// The limits are small, so that going past them harms nothing where they do not hold.
const (
	memoryLimit, memoryTaken     = 256 << 20, 400 << 20
	processLimit, processesTaken = 16, 300
	cpuLimit, cpuTaken           = 0.5, 75 // the second is a percentage, which the kernel's periods of 100 ms keep to 60
	leastStops                   = 10      // of the twenty that the CPU limit causes
)

// excess is an attempt to go past a limit.
type excess struct {
	promise Promise
	what    string // follows "it could"
	attempt probe.Attempt
	limits  policy.Limits
	slow    bool
}

func (t *trial) tryLimits(ctx context.Context) {
	usual := t.sharePolicy().Limits
	past := fmt.Sprintf("take %d MiB under a limit of %d", memoryTaken>>20, memoryLimit>>20)
	for _, e := range []excess{
		{MemoryLimit, past, probe.Attempt{Do: probe.Heap, Amount: memoryTaken}, usual, false},
		{SharedMemoryLimit, past, probe.Attempt{Do: probe.SharedHeap, Amount: memoryTaken}, usual, true},
		{ProcessLimit, fmt.Sprintf("start %d under a limit of %d", processesTaken, processLimit), probe.Attempt{Do: probe.Processes, Amount: processesTaken},
			policy.Limits{Memory: 8 * memoryLimit, CPUs: usual.CPUs, Processes: processLimit}, false}, // so that it is not memory which stops them
		{CPULimit, fmt.Sprintf("take %d%% of a processor under a limit of half", cpuTaken), probe.Attempt{Do: probe.Spin},
			policy.Limits{Memory: usual.Memory, CPUs: cpuLimit, Processes: usual.Processes}, true},
	} {
		if !e.slow || !t.Quick {
			t.tryLimit(ctx, e)
		}
	}
}

func (t *trial) tryLimit(ctx context.Context, e excess) {
	if why := t.unpromised(e.promise); why != "" {
		t.find(e.promise, Unpromised, why)
		return
	}
	p := t.sharePolicy()
	p.Limits = e.limits
	outcomes, err := t.sandboxed(ctx, p, e.attempt)
	swaps := t.gap(backend.SwapGap)
	switch {
	case err != nil && (e.promise == CPULimit || !errors.Is(err, errStopped)):
		t.noneTried(err, e.promise)
	case e.promise == CPULimit && spunIn(outcomes[0]).Percent < cpuTaken && spunIn(outcomes[0]).Stops < leastStops:
		// A control that gets more proves nothing, as it runs at another time and among other rivals.
		t.noneTried(errors.New("this machine is too busy to tell the limit from other work"), e.promise)
	case err != nil || e.short(outcomes[0]) != nil:
		t.judge(e.promise, "", t.controlOf(ctx, e))
	case swaps != "" && e.attempt.Amount == memoryTaken:
		t.find(e.promise, Unpromised, swaps)
	default:
		t.judge(e.promise, "it could "+e.what, nil)
	}
}

// controlOf says why an excess fails with no sandbox too. A quick trial spares the machine that.
func (t *trial) controlOf(ctx context.Context, e excess) error {
	if t.Quick {
		return nil
	}
	outcomes, err := t.control(ctx, e.attempt)
	if err != nil {
		return err
	}
	return e.short(outcomes[0])
}

func spunIn(o probe.Outcome) (s probe.Spun) {
	_ = json.Unmarshal([]byte(o.Got), &s) // what cannot be read shows nothing
	return s
}

// short says why a probe did not get all that it was to take, or returns nil.
func (e excess) short(o probe.Outcome) error {
	if o.Err != "" {
		return errors.New(o.Err)
	}
	if percent := spunIn(o).Percent; e.promise == CPULimit && percent < cpuTaken {
		return fmt.Errorf("it got %d%% of a processor, as this machine is busy", percent)
	}
	return nil
}
