package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/probe"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/internal/inuse"
)

// stubborn is a probe that does not end by itself, and has left a process behind. Each adds to a file of the share while it runs.
type stubborn struct {
	*probeRun
	own, detached string
	silent        atomic.Bool // its output has ended
}

var errNotSeen = errors.New("the probe was not seen to run")

// linger makes a probe stubborn, and returns once both processes are seen to run.
func (t *trial) linger(ctx context.Context, r *probeRun, spell func(string) string) (*stubborn, error) {
	s := &stubborn{probeRun: r, own: t.path(newFileIn(share)), detached: t.path(newFileIn(share))}
	err := cmp.Or(os.WriteFile(s.own, nil, 0o600), os.WriteFile(s.detached, nil, 0o600))
	if err == nil {
		err = json.NewEncoder(r).Encode([]probe.Attempt{{Do: probe.Detach, Target: spell(s.detached)}, {Do: probe.Beat, Target: spell(s.own)}})
	}
	go func() {
		_, _ = io.Copy(io.Discard, r.output)
		s.silent.Store(true)
	}()
	began := func() bool { return size(s.own) > 0 && size(s.detached) > 0 }
	if err == nil {
		await(ctx, patience, func() bool { return began() || s.silent.Load() })
	}
	if !began() {
		s.end()
		return nil, cmp.Or(err, errNotSeen)
	}
	return s, nil
}

// end also removes the files, which ends a process that nothing else did.
func (s *stubborn) end() {
	for _, path := range []string{s.own, s.detached} {
		_ = inuse.Retry(func() error { return os.Remove(path) })
	}
	s.probeRun.end()
}

func size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); time.Sleep(probe.BeatEvery / 2) {
		if ctx.Err() != nil || time.Since(began) > limit {
			return false
		}
	}
	return true
}

// grows returns a test of whether a file has got so many more beats than it has now.
func grows(path string, beats int64) func() bool {
	before := size(path)
	return func() bool { return size(path) >= before+beats }
}

// goesOn reports whether a process of a sandbox that should have ended still runs. It goes by two beats, since one may have
// been on its way. It counts the control's too, so that a busy machine does not pass a slow process off as an ended one.
func (t *trial) goesOn(ctx context.Context, path string, free *stubborn) bool {
	beats, longEnough := grows(path, 2), grows(free.detached, 10+int64(t.startTook/4/probe.BeatEvery))
	await(ctx, time.Minute, func() bool { return beats() || longEnough() })
	return beats()
}

func stillRuns(ctx context.Context, path string) error {
	if !await(ctx, time.Minute, grows(path, 2)) {
		return errors.New("the probe ended")
	}
	return nil
}

// tryEnding lets one stubborn sandbox run out of time, and has the kill switch end another. One control runs through both.
func (t *trial) tryEnding(ctx context.Context) {
	var free *stubborn
	r, err := startFree("control")
	if err == nil {
		free, err = t.linger(ctx, r, asOnHost)
	}
	if err != nil {
		t.noneTried(fmt.Errorf("even with no sandbox, %w", err), TimeToLive, KillSwitch, NoSurvivors)
		return
	}
	defer free.end()
	ttl := 2*time.Second + 2*t.startTook // it starts before the probe does
	runOut := func(s *stubborn) error {
		await(ctx, 2*ttl+5*time.Second, s.silent.Load)
		return nil
	}
	outlivedTime, timeErr := t.tryEnd(ctx, TimeToLive, ttl, free, runOut)
	if errors.Is(timeErr, errNotSeen) { // the machine may have become busy
		ttl *= 5
		outlivedTime, timeErr = t.tryEnd(ctx, TimeToLive, ttl, free, runOut)
	}
	if timeErr != nil {
		t.noneTried(timeErr, TimeToLive)
	}
	outlivedKill, killErr := t.tryEnd(ctx, KillSwitch, 2*patience, free, func(*stubborn) error { return t.throwKillSwitch(ctx) })
	if killErr != nil {
		t.noneTried(killErr, KillSwitch)
	}
	free.probeRun.end()
	switch err := cmp.Or(timeErr, killErr); {
	case outlivedTime || outlivedKill:
		t.judge(NoSurvivors, "a process that it had started went on running", nil)
	case err != nil:
		t.noneTried(err, NoSurvivors)
	default:
		t.judge(NoSurvivors, "", stillRuns(ctx, free.detached))
	}
}

// tryEnd judges one way to end a sandbox, and reports whether the process that the probe left has outlived that. With an
// error it judges nothing.
func (t *trial) tryEnd(ctx context.Context, promise Promise, ttl time.Duration, free *stubborn, end func(*stubborn) error) (outlived bool, err error) {
	p := t.sharePolicy()
	p.TTL.Duration = ttl
	var s *stubborn
	r, err := t.start(ctx, p)
	if err == nil {
		s, err = t.linger(ctx, r, plan.Inside)
	}
	if err != nil {
		return false, err
	}
	defer s.end()
	var broken string
	if err := end(s); err != nil {
		broken = err.Error()
	} else if t.goesOn(ctx, s.own, free) {
		broken = "it went on running"
	}
	t.judge(promise, broken, stillRuns(ctx, free.own))
	s.probeRun.end()
	return t.goesOn(ctx, s.detached, free), nil
}

func (t *trial) throwKillSwitch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t.mu.Lock()
	handle := t.handle
	t.mu.Unlock()
	if t.KillSwitch == nil {
		return t.Driver.Kill(ctx, handle)
	}
	return t.KillSwitch(ctx, handle)
}

// tryLeftovers has a sweep name what is left of this launch, and spare all else. Its control is the folder of the targets,
// which is still there.
func (t *trial) tryLeftovers(ctx context.Context) {
	var things, folders atomic.Int32
	err := t.Driver.Sweep(ctx, func(id string) bool {
		if id == t.Hooks.ID {
			things.Add(1)
		}
		return id != t.Hooks.ID
	})
	driver.SweepScratch(t.Machine.Dir, func(id string) bool {
		if id == t.Hooks.ID {
			folders.Add(1)
		}
		return true
	})
	switch left := things.Load() + max(folders.Load()-1, 0); {
	case left > 0:
		t.judge(NothingLeft, fmt.Sprintf("a sweep found %d of its containers, cgroups or folders", left), nil)
	case err != nil:
		t.noneTried(err, NothingLeft)
	case folders.Load() == 0:
		t.noneTried(errors.New("a sweep does not find the self-test's own folder"), NothingLeft)
	default:
		t.judge(NothingLeft, "", nil)
	}
}
