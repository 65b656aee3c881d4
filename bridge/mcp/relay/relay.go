package relay

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
)

type relay struct {
	Config
	questions
	client *outlet
	poked  chan struct{} // makes the supervisor look before its next tick
	seed   maphash.Seed  // for the sums in told

	putOff chan Unavailable // takes the first start, if it was

	clientName atomic.Pointer[string] // nil until it has given one

	// gating is held, outside mu, from the pins' verdict on a frame until that is routed. So a call is either
	// judged by a new server's tools, or is among the held ones when those are judged again.
	gating sync.Mutex

	mu      sync.Mutex
	room    sync.Cond // signalled when held shrinks, or mostHeld grows
	server  *server   // nil while asleep
	calls   calls
	held    held
	session session

	told     []*told
	openedAt time.Time     // if the handshake was answered from the cache
	chores   chan struct{} // closed when the memory is up to date

	opened bool      // some server has answered, so the client counts on this connection
	asked  bool      // some server has sent the client a request
	starts int       // sandboxes so far
	ran    bool      // one of them came to run
	used   time.Time // by the wall clock: when the client last asked for or got something

	answers bool      // Fared was last told nil
	crashes int       // in a row, with no answer between them
	bar     *fault    // why no sandbox may start before barEnds
	barEnds time.Time // if fatal, when the relay exits
	fatal   bool

	eof      bool      // the client has sent all that it will
	quitting time.Time // when the client left or a signal came
	outcome  Outcome
}

// Outcome is how a relay ended.
type Outcome struct {
	Code int   // the last server's exit code; 0 if the relay retired it, and 1 if it never started
	Err  error // set if the connection failed for good, or was never opened because of it
}

// Serve starts a sandbox, unless cfg.Asleep, and relays until the client leaves, ctx ends, or the first server fails
// without having answered. By then no sandbox is left. A read of cfg.In may still be waiting.
func Serve(ctx context.Context, cfg Config) Outcome {
	r := &relay{Config: cfg, client: newOutlet(cfg.Out, cfg.Report.Sent), poked: make(chan struct{}, 1), seed: maphash.MakeSeed(), calls: newCalls()}
	r.room.L, r.putOff = &r.mu, make(chan Unavailable, 1)
	r.beginQuestions()
	if !r.Asleep {
		r.mu.Lock()
		r.wake()
		r.mu.Unlock()
	}
	go r.readClient()
	serving, served := context.WithCancel(ctx)
	defer served()
	go r.announceTools(serving, r.Pins.AwaitRelease)
	go r.announceTools(serving, r.Denials.AwaitChange)
	go r.startWhenBack(serving)

	outcome := r.supervise(ctx)
	within(tick, r.endQuestions())
	r.recordUnanswered()
	r.flush(ctx)
	if r.chores != nil { // none is added once the relay is quitting
		within(time.Second, r.chores)
	}
	return outcome
}

func (r *relay) poke() {
	select {
	case r.poked <- struct{}{}:
	default:
	}
}

func (r *relay) supervise(ctx context.Context) Outcome {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	var pace pace
	for signal := ctx.Done(); ; {
		select {
		case <-timer.C:
		case <-r.poked:
		case <-signal:
			signal = nil
		}
		now := time.Now()
		writes, broken := r.client.status()
		leave := ctx.Err() != nil || broken || r.Gone != nil && r.Gone()

		r.mu.Lock()
		if leave {
			r.quit(now)
		}
		if s := r.server; s != nil {
			r.watch(s, now, pace.stalled(now, writes))
		}
		done, outcome, asleep := r.finished(now), r.outcome, r.server == nil && !r.fatal
		if done {
			r.quit(now)
		}
		r.mu.Unlock()

		switch {
		case done:
			return outcome
		case asleep:
			timer.Stop()
		default:
			timer.Reset(tick)
		}
	}
}

// flush waits for the client to take the last answers, but only briefly once a signal has come.
func (r *relay) flush(ctx context.Context) {
	flushed := make(chan struct{})
	go func() {
		r.client.send(nil)
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-ctx.Done():
		within(tick, flushed)
	}
}

// within reports whether done is closed before d has passed.
func within(d time.Duration, done <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-done:
		return true
	case <-timer.C:
		return false
	}
}

// wall drops the monotonic reading, so that time spent suspended counts.
func wall(t time.Time) time.Time { return t.Round(0) }
