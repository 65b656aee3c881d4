// Package ask asks the user for a path or a host at the moment when a call needs it, and stores their answer. It asks
// in the client if that has forms, and otherwise on the desktop. Only a refusal of the one-click kind is asked about.
package ask

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/files"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/bridge/policy/history"
	"mcp-sandbox/internal/state"
)

// Within each period, a bridge asks about one thing once, and stops after mostQuestions, or mostUnwanted without a yes.
const (
	period        = 10 * time.Minute
	mostQuestions = 10
	mostUnwanted  = 3
)

// Form asks the user in their client, and returns the index of their choice, or -1. An error means that it could not.
type Form = func(ctx context.Context, text string, choices []string) (int, error)

// Asker asks on behalf of one server, over all the sandboxes of its bridge.
type Asker struct {
	dir   state.Dir
	rules *files.Rules
	name  string
	tell  func(string)

	life    context.Context
	end     context.CancelFunc
	open    sync.WaitGroup
	holding atomic.Int32

	mu        sync.Mutex
	recent    []*question // of this period
	noDesktop time.Time   // when it was last found to be missing
}

// New returns the asker of the server called name. tell is given lines for the log.
func New(dir state.Dir, rules *files.Rules, name string, tell func(string)) *Asker {
	life, end := context.WithCancel(context.Background())
	return &Asker{dir: dir, rules: rules, name: name, tell: tell, life: life, end: end}
}

// Close withdraws the open questions.
func (a *Asker) Close() {
	a.mu.Lock()
	a.end()
	a.mu.Unlock()
	a.open.Wait()
}

// Before returns a function that asks about each of a call's needs in turn, or nil if there is nothing to wait for.
func (a *Asker) Before(needs []history.Refusal, form Form) (wait func(context.Context)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	worthWaiting := func(b history.Refusal) bool {
		if q := a.about(b); q != nil {
			return q.awaited() || q.allowed.Load() // its sandbox may have yet to be replaced
		}
		return a.mayAsk(b, form)
	}
	if !slices.ContainsFunc(needs, worthWaiting) {
		return nil
	}
	return func(ctx context.Context) {
		for _, b := range needs {
			if ctx.Err() != nil {
				return
			}
			if q := a.begin(b, form); q != nil && !q.wait(ctx) {
				return // the call will not have all that it needs
			}
		}
	}
}

// Hold asks about a host while a connection to it waits.
func (a *Asker) Hold(ctx context.Context, b history.Refusal, form Form) {
	if q := a.begin(b, form); q != nil && q.awaited() {
		a.holding.Add(1)
		defer a.holding.Add(-1)
		q.wait(ctx)
	}
}

// Holding reports whether a connection waits for the user. It does not block.
func (a *Asker) Holding() bool { return a.holding.Load() > 0 }

// begin returns the question about b, which it puts if there is none yet, or nil if it may not.
func (a *Asker) begin(b history.Refusal, form Form) *question {
	a.mu.Lock()
	defer a.mu.Unlock()
	q := a.about(b)
	if q == nil && a.mayAsk(b, form) {
		q = newQuestion(b)
		a.recent = append(a.recent, q)
		a.open.Go(func() { a.put(q, form) })
	}
	return q
}

// about returns the question of this period that is about b, if any.
func (a *Asker) about(b history.Refusal) *question {
	a.recent = slices.DeleteFunc(a.recent, func(q *question) bool { return time.Since(q.asked) > period })
	for _, q := range a.recent {
		if q.ID() == b.ID() {
			return q
		}
	}
	return nil
}

func (a *Asker) mayAsk(b history.Refusal, form Form) bool {
	unwanted := 0
	for _, q := range a.recent {
		if !q.allowed.Load() {
			unwanted++
		}
	}
	if len(a.recent) >= mostQuestions || unwanted >= mostUnwanted || !b.OneClick() || a.life.Err() != nil {
		return false
	}
	if _, ok := wording(a.name, b); !ok || form == nil && !a.hasDesktop() {
		return false
	}
	// Where a no could not be read, nothing is asked.
	p, err := policy.Effective(a.dir, a.name)
	h, unread := history.Read(a.dir, a.name)
	return err == nil && unread == nil && h.Undecided(p, b) && b.Under(p.System).OneClick()
}
