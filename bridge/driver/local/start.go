package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/driver/local/rename"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/network/egress"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/secret"
	"mcp-sandbox/bridge/secret/inject"
	"mcp-sandbox/internal/hint"
)

// guestAnswers is how long a guest may take to start the server.
const guestAnswers = 30 * time.Second

// ErrGuestFailed means that the guest itself gave up, before it could run the server.
var ErrGuestFailed = errors.New("the sandbox did not start")

// Start is Driver.Start for a backend that isolates a guest with create. The plan must have a home.
func Start(ctx context.Context, m *machine.Machine, p *plan.Plan, h driver.Hooks, create func(context.Context, Spec) (Isolated, error)) (driver.Sandbox, error) {
	s, err := start(ctx, m, p, h, create)
	if _, unchecked := errors.AsType[*driver.UncheckedError](err); unchecked && !hasRules(p) {
		p.Unchecked = true
		s, err = start(ctx, m, p, h, create)
	}
	if err != nil {
		TidyTemp(p.Temp)
	}
	return s, err
}

func start(ctx context.Context, m *machine.Machine, p *plan.Plan, h driver.Hooks, create func(context.Context, Spec) (Isolated, error)) (driver.Sandbox, error) {
	gateway, trust, err := Gateway(m, p, h)
	if err != nil {
		return nil, err
	}
	outer, inner, err := specs(ctx, m, p, trust)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	outer.ID = h.ID
	placed, err := placeHome(ctx, m, p, &outer, &inner)
	if err != nil {
		return nil, err
	}
	for _, note := range placed.Notes {
		h.Event(note)
	}
	isolated, err := create(ctx, outer)
	if err != nil {
		placed.Release()
		return nil, err
	}
	if guest, ok := isolated.(Reachable); ok {
		gateway.Take = guest.Connection
	}
	counted, _ := isolated.(Counted)
	engine, _ := isolated.(Engine)
	isolated = withHome{isolated, placed, p.Temp}
	s := &sandbox{isolated: isolated, counted: counted, engine: engine, limits: p.Limits, settled: make(chan wire.Settled, 1), done: make(chan struct{})}
	if err = h.Created(isolated.Handle()); err == nil {
		err = s.connect(ctx, inner, hostFiles(outer, inner), newComparison(m.Dir, p, outer), gateway, h)
	}
	if err == nil {
		return s, nil
	}
	if s.session != nil {
		s.Kill()
	}
	if words := strings.TrimSpace(isolated.Remove().Words); words != "" {
		err = fmt.Errorf("%w: %s", ErrGuestFailed, words)
	}
	return nil, cmp.Or(ctx.Err(), err)
}

// Gateway returns a sandbox's way out, which adds the plan's secrets, and the authorities beside the machine's that the
// sandbox must trust.
func Gateway(m *machine.Machine, p *plan.Plan, h driver.Hooks) (gateway *egress.Gateway, trust []byte, err error) {
	gateway = driver.Gateway(m, h.Rules)
	gateway.Report, gateway.Hold = h.Report, h.Hold
	if len(p.Secrets) == 0 {
		return gateway, p.Trust, nil
	}
	injector, err := newInjector(m, p.Secrets, h.Event)
	if err != nil {
		return nil, nil, err
	}
	gateway.Divert = injector.Divert
	return gateway, append(injector.CA(), p.Trust...), nil
}

func newInjector(m *machine.Machine, secrets []secret.Kept, tell func(string)) (*inject.Injector, error) {
	// Only the setting counts here. What fills its gap elsewhere comes from variables, which an entry can set.
	extra, err := machine.ConfiguredNetwork(m.Settings).Authorities()
	if err != nil {
		return nil, err
	}
	injector, err := inject.New(secrets, extra, tell)
	if err != nil {
		return nil, fmt.Errorf("keeping secrets outside: %w", err)
	}
	return injector, nil
}

// connect starts the guest, and tells it what to run.
func (s *sandbox) connect(ctx context.Context, spec wire.Spec, files rename.Sandbox, mounts comparison, gateway *egress.Gateway, h driver.Hooks) error {
	stream, unenforced, err := s.isolated.Start(ctx, &spec.Process)
	if err != nil {
		return err
	}
	session := wire.BridgeEnd(stream)
	s.session, s.stream = session, stream
	ctx, cancel := context.WithTimeout(ctx, guestAnswers)
	defer cancel()
	stop := context.AfterFunc(ctx, s.Kill)
	defer stop()

	var stdio, stderr, renames *yamux.Stream
	for _, stream := range []**yamux.Stream{&s.control, &stdio, &stderr, &renames} { // in the order that the guest takes them
		if *stream, err = session.OpenStream(); err != nil {
			return errNoAnswer(err)
		}
	}
	go gateway.Serve(session)
	if len(spec.Process.Shares) > 0 {
		go files.Serve(renames)
	}

	s.deadline.Store(time.Now().Add(spec.Remaining).UnixNano())
	spec.Compare = s.engine != nil
	var report wire.Report
	if err = wire.Send(s.control, spec); err == nil {
		err = wire.Receive(s.control, wire.FromGuest, &report)
	}
	if err == nil && report.Compare && spec.Compare {
		if err := mounts.settle(ctx, s.control, s.engine); err != nil {
			return err
		}
		err = wire.Receive(s.control, wire.FromGuest, &report)
	}
	if err != nil || !stop() {
		return errNoAnswer(cmp.Or(ctx.Err(), err))
	}
	if report.OtherInode {
		return mounts.replaced(report.Error, spec.Inodes[report.Error], s.engine)
	}
	if report.Unchecked {
		return &driver.UncheckedError{Why: report.Error}
	}
	if report.Error != "" {
		return hint.With(errors.New(report.Error), "check the entry's command; on the container backend, the image must have it")
	}
	for _, note := range append(unenforced, report.Unenforced...) {
		h.Event("not enforced: " + note)
	}
	s.WriteCloser, s.Reader = stdio, drained{stdio}
	if stdin, stdout := s.isolated.Stdio(); stdin != nil {
		s.WriteCloser, s.Reader = stdin, closedAtEnd{stdout}
	}
	go s.follow(drained{stderr}, h)
	return nil
}

func errNoAnswer(cause error) error {
	return hint.With(fmt.Errorf("the sandbox's guest did not answer: %w", cause), "try again; with an engine, see its log")
}
