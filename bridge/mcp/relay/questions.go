package relay

import (
	"context"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"mcp-sandbox/bridge/mcp/elicit"
	"mcp-sandbox/bridge/mcp/jsonrpc"
)

// Form asks the user in their client, and returns the index of their choice, or -1 if they made none before ctx ended.
// An error means that the client could not ask.
type Form = func(ctx context.Context, text string, choices []string) (int, error)

// Asker asks the user for what a call needs and its sandbox lacks. It is never called under the mutex.
type Asker interface {
	// Before returns what a call of tool that names values must wait for, or nil. form is nil if the client has none.
	Before(tool string, values []string, form Form) (wait func(context.Context))
	// Attend is given a function that tells whether a server is at work on a tool call, and returns that call's form.
	Attend(working func() (Form, bool))
}

const (
	// mostParked is how many calls can wait for the user. More are delivered as they are.
	mostParked = 128
	// replaceLimit is how long a call that the user has allowed waits for the others to leave the old sandbox.
	replaceLimit = 2 * time.Minute
)

// questions is the state of asking the user.
type questions struct {
	forms      *elicit.Client
	asking     context.Context // ends when the client can no longer answer
	stopAsking context.CancelFunc
	parked     map[jsonrpc.Key]*parked // guarded by the relay's mutex
	waiting    sync.WaitGroup          // a goroutine for each
}

func (r *relay) beginQuestions() {
	r.forms, r.parked = elicit.NewClient(r.client.post), map[jsonrpc.Key]*parked{}
	r.client.edit, r.client.tap = r.forms.ToClient, func(line []byte) { r.Report.Sent(r.forms.WithoutTokens(line)) }
	r.asking, r.stopAsking = context.WithCancel(context.Background())
	if r.Asker != nil {
		r.Asker.Attend(r.working)
	}
}

// parked is a tool call that no server has seen, and that waits for the user. Other messages overtake it.
type parked struct {
	call   *call
	cancel context.CancelFunc
}

// park takes over a frame that must wait for the user, and reports whether it did.
func (r *relay) park(f jsonrpc.Frame) bool {
	if r.Asker == nil || f.Batch || len(f.Messages) != 1 {
		return false
	}
	m := &f.Messages[0]
	if m.Method == methodCancelled {
		return r.unpark(keyAt(m.Params, "requestId"))
	} else if m.Kind != jsonrpc.Request || m.Method != methodCall {
		return false
	}
	c := newCall(m)
	r.mu.Lock()
	form := r.formFor(c)
	r.mu.Unlock()
	wait := r.Asker.Before(c.tool, valuesIn(gjson.GetBytes(keptArguments(m.Params), "arguments"), nil), form)
	if wait == nil || r.refusal(m.Params) != nil {
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	key := c.id.Key()
	if len(r.parked) >= mostParked || r.isOpen(c) || r.fatal {
		return false
	}
	ctx, cancel := context.WithCancel(r.asking)
	p, f := &parked{c, cancel}, f.Clone()
	r.parked[key] = p
	r.waiting.Go(func() {
		defer cancel()
		wait(ctx)
		r.awaitReplacement(ctx)
		r.mu.Lock()
		wanted := r.parked[key] == p && !r.forms.Away(c.id)
		if wanted {
			delete(r.parked, key)
		}
		r.mu.Unlock()
		if wanted {
			r.forward(f)
		}
	})
	return true
}

// unpark drops a parked call, and reports whether there was one.
func (r *relay) unpark(key jsonrpc.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.parked[key]
	if p != nil {
		delete(r.parked, key)
		p.cancel()
		r.record(p.call, endError)
	}
	return p != nil
}

// endQuestions withdraws the forms. What it returns is closed once the parked calls have been routed.
func (r *relay) endQuestions() <-chan struct{} {
	r.stopAsking()
	routed := make(chan struct{})
	go func() {
		r.waiting.Wait()
		close(routed)
	}()
	return routed
}

// awaitReplacement waits while other requests keep a sandbox that is outdated, as it lacks what the user has allowed.
func (r *relay) awaitReplacement(ctx context.Context) {
	kept := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		s := r.server
		if s == nil || s.sandbox == nil {
			return false
		}
		r.enforce(s, time.Now())
		r.retireOutdated(s)
		return s.phase != stopping && s.sandbox.Limits().Outdated != nil
	}
	ctx, cancel := context.WithTimeout(ctx, replaceLimit)
	defer cancel()
	for kept() {
		if within(tick, ctx.Done()) {
			return
		}
	}
}

func (r *relay) isOpen(c *call) bool {
	return r.parked[c.id.Key()] != nil || r.calls.byID[c.id.Key()] != nil
}

// working returns the form of the latest tool call that a server has, if there is such a call.
func (r *relay) working() (Form, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := r.calls.where(isToolCall)
	if len(open) == 0 || r.asking.Err() != nil {
		return nil, false
	}
	return r.formFor(open[len(open)-1]), true
}

// formFor returns nil if the client of c shows no forms.
func (r *relay) formFor(c *call) Form {
	hasForms := c.forms && !c.task
	if !c.modern {
		hasForms = r.session.initialized && elicit.HasForms(gjson.GetBytes(r.session.handshake, "capabilities"))
	}
	if !hasForms {
		return nil
	}
	return func(ctx context.Context, text string, choices []string) (int, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.asking, cancel)()
		q := r.pose(ctx, c, text, choices)
		if q == nil {
			return elicit.Unanswered, nil
		}
		choice, abandoned, err := q.Wait(ctx)
		if abandoned != "" {
			r.giveUp(abandoned)
		}
		return choice, err
	}
}

// pose sends a form, unless it needs c to carry it and c has ended.
func (r *relay) pose(ctx context.Context, c *call, text string, choices []string) *elicit.Question {
	if !c.modern {
		return r.forms.Ask(text, choices)
	}
	for ctx.Err() == nil {
		r.mu.Lock()
		if !r.isOpen(c) {
			r.mu.Unlock()
			break
		}
		q, busy := r.forms.AskDuring(c.id, c.progress, text, choices)
		r.mu.Unlock()
		if q != nil {
			return q
		}
		within(tick, busy)
	}
	return nil
}

// giveUp cancels a call for a modern client that has not come back to it.
func (r *relay) giveUp(id jsonrpc.ID) {
	defer r.forms.Forget(id)
	if r.unpark(id.Key()) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.calls.take(id.Key())
	if r.record(c, endError); c != nil && r.server != nil {
		r.server.mute(c.token)
		r.server.in.post(cancellation(id, "the user did not answer"))
	}
}
