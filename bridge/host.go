package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/bridge/pins"
	"mcp-sandbox/bridge/recall"
	"mcp-sandbox/bridge/relay"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/transcript"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
)

// startLimit ends a start that hangs. It allows for pulling an image and installing a package on a slow line.
const startLimit = 30 * time.Minute

// host starts the sandboxes of one bridge, one after another.
type host struct {
	request    sandbox.Request
	name       string
	transcript *transcript.Transcript
	pins       *pins.Session
	book       *recall.Book

	// The outcome of the first Resolve, which the first start uses up.
	recipe  *sandbox.Recipe
	failure error

	latest atomic.Pointer[sandbox.Process] // nil until one has run

	mu    sync.Mutex
	entry *live.Entry // nil until it starts, asleep or not
}

// newHost resolves the request at once, so that secrets are known before anything is written down.
func newHost(ctx context.Context, request sandbox.Request, stderr io.Writer) *host {
	h := &host{request: request, name: request.Run.Name}
	h.transcript = transcript.New(stderr, func(lines []byte) error { return logs.Append(request.State, h.name, lines) })
	h.pins = pins.Open(request.State, request.Run.Name, h.transcript.Mask, h.transcript.Event)
	h.book = recall.Open(request.State, request.Run.Name)
	if h.recipe, h.failure = sandbox.Resolve(ctx, request); h.failure == nil {
		h.name = h.recipe.Name
		h.heed(h.recipe)
	}
	h.name = cmp.Or(h.name, launch.SafeName(filepath.Base(request.Run.Command[0])))
	return h
}

// resolve reads the policy anew for each start, so that a change applies to the next sandbox.
func (h *host) resolve(ctx context.Context) (*sandbox.Recipe, error) {
	recipe, err := h.recipe, h.failure
	h.recipe, h.failure = nil, nil
	if recipe == nil && err == nil {
		recipe, err = sandbox.Resolve(ctx, h.request)
	}
	if err != nil {
		return nil, err
	}
	h.heed(recipe)
	return recipe, nil
}

func (h *host) heed(recipe *sandbox.Recipe) {
	h.transcript.Hide(recipe.Secrets)
	h.pins.Obey(recipe.PinTerms())
}

func (h *host) register(recipe *sandbox.Recipe) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.entry == nil {
		h.entry, err = live.Register(h.request.State, h.name, recipe.Client, recipe.Backend)
	}
	return err
}

func (h *host) begin(recipe *sandbox.Recipe) (*live.Lease, error) {
	if err := h.register(recipe); err != nil {
		return nil, err
	}
	return h.entry.Begin(recipe.Backend)
}

// start reports pulls and installs to the transcript, and to watcher too.
func (h *host) start(ctx context.Context, watcher io.Writer) (*box, error) {
	recipe, err := h.resolve(ctx)
	if err != nil {
		return nil, h.explain(err)
	}
	lease, err := h.begin(recipe)
	if err != nil {
		return nil, h.explain(err)
	}
	h.transcript.Begin(lease.ID)

	ctx, callOff := context.WithCancel(ctx)
	defer callOff()
	tooSlow := hint.With(fmt.Errorf("the sandbox did not start within %s", duration.Format(startLimit)), "mcp-sandbox doctor")
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, tooSlow)
	defer cancel()

	b := newBox(h, recipe, lease)
	go b.obey(callOff)
	progress := h.transcript.Progress()
	process, err := recipe.Start(ctx, sandbox.Hooks{
		ID: lease.ID, Stderr: b.stderr, Event: h.transcript.Event, Progress: io.MultiWriter(progress, watcher),
		Created: func(handle backend.Handle) error {
			b.handle = &handle
			return lease.Created(handle)
		},
	})
	_ = progress.Close()
	if err == nil {
		if err = b.run(process); err == nil {
			h.book.For(recipe.Answers()) // only now is the version of a new install known
			return b, nil
		}
		process.Kill()
		process.Wait()
	}
	// An engine may go on to create a sandbox for a request that was called off.
	b.end(ctx.Err() != nil || !b.confirmGone())
	return nil, h.explain(cmp.Or(lease.Revoked(), context.Cause(ctx), err))
}

// explain makes an error fit to show to the client.
func (h *host) explain(err error) error {
	if errors.Is(err, live.ErrPaused) || errors.Is(err, live.ErrKilled) {
		return relay.Stop{Err: err}
	}
	if text := h.transcript.Mask(err.Error()); text != err.Error() {
		return hint.With(errors.New(text), "%s", h.transcript.Mask(hint.Of(err)))
	}
	return err
}

func (h *host) whereToLook(process *sandbox.Process) string {
	if refused := h.transcript.Mask(process.Refused()); refused != "" {
		return fmt.Sprintf("the sandbox refused %s; mcp-sandbox logs %s tells the user how to grant that", refused, h.name)
	}
	return fmt.Sprintf("see mcp-sandbox logs %s; if it lacks a file or a host, grant that with mcp-sandbox allow", h.name)
}

// close reports whether the bridge's stderr is being read.
func (h *host) close() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.entry != nil {
		h.entry.Close()
	}
	return h.transcript.Close()
}
