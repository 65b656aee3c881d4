package sandbox

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/address"
	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/roots"
)

// guestAnswers is how long a guest may take to start the server.
const guestAnswers = 30 * time.Second

// boot makes the sandbox of a plan, and returns once its process runs.
func (s *site) boot(ctx context.Context, p plan) (_ *Process, err error) {
	if p.home == "" {
		if p.home, err = s.makeScratch(); err != nil {
			return nil, err
		}
		p.scratch = p.home
	}
	outer, inner, err := s.specs(p)
	var box backend.Sandbox
	if err = cmp.Or(err, ctx.Err()); err == nil {
		box, err = s.backend.Create(ctx, outer)
	}
	if err != nil {
		p.discard()
		return nil, err
	}
	guest := &guestControl{limits: p.limits, policyFile: s.policyFile(), done: make(chan struct{}), remove: func() backend.Remains {
		defer p.discard()
		return box.Remove()
	}}
	process := &Process{Control: guest, keeper: p.keeper, copied: s.copies.Folders()}
	if err = s.hooks.Created(box.Handle()); err == nil {
		err = s.connect(ctx, box, process, guest, p, inner)
	}
	if err == nil {
		return process, nil
	}
	if guest.session != nil {
		process.Kill()
	}
	words := strings.TrimSpace(guest.remove().Words)
	if words == "" || ctx.Err() != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if s.isNative() {
		if err := native.Check(ctx); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the sandbox did not start: %s", words)
}

// connect starts the sandbox, tells its guest what to run, and joins process and guest to it.
func (s *site) connect(ctx context.Context, box backend.Sandbox, process *Process, guest *guestControl, p plan, spec wire.Spec) error {
	stream, unenforced, err := box.Start(ctx, &spec.Process)
	if err != nil {
		return err
	}
	session, err := yamux.Client(stream, wire.Config())
	if err != nil {
		return err
	}
	guest.session, guest.stream = session, stream
	ctx, cancel := context.WithTimeout(ctx, guestAnswers)
	defer cancel()
	stop := context.AfterFunc(ctx, process.Kill)
	defer stop()
	var control, stdio, stderr *yamux.Stream
	for _, stream := range []**yamux.Stream{&control, &stdio, &stderr} { // in the order that the guest takes them
		if *stream, err = session.OpenStream(); err != nil {
			return errNoAnswer(err)
		}
	}
	gateway := s.gateway(p.rules)
	if p.keeper != nil {
		gateway.Report = p.keeper.Report
	}
	if p.swap != nil {
		gateway.Divert = func(host address.Host, conn net.Conn, redial egress.Dial) net.Conn {
			return p.swap.Divert(host, conn, redial)
		}
	}
	go gateway.Serve(session)

	process.Deadline, spec.Remaining = time.Now().Add(p.ttl), p.ttl
	var report wire.Report
	if err = wire.Send(control, spec); err == nil {
		err = wire.Receive(control, wire.FromGuest, &report)
	}
	if err != nil || !stop() {
		return errNoAnswer(cmp.Or(ctx.Err(), err))
	}
	if report.Error != "" {
		return hint.With(errors.New(report.Error), "check the entry's command; on the container backend, the image must have it")
	}
	for _, note := range append(unenforced, report.Unenforced...) {
		p.event("not enforced: " + note)
	}
	guest.control, process.Stdin, process.Stdout = control, stdio, drained{stdio}
	if stdin, stdout := box.Stdio(); stdin != nil {
		process.Stdin, process.Stdout = stdin, closedAtEnd{stdout}
	}
	guest.deadline.Store(process.Deadline.UnixNano())
	if p.keeper != nil {
		process.Stdin = p.keeper.Attend(session, process.Stdin)
	}
	go guest.follow(drained{stderr}, p.stderr)
	return nil
}

// gateway returns a way out that follows rules, and reports to nobody.
func (s *site) gateway(rules func() egress.Rules) *egress.Gateway {
	network := s.machine.Network()
	trusted := sync.OnceValue(func() *x509.CertPool {
		extra, _ := network.Authorities() // without them the proxy's certificate is refused, which is reported
		return roots.With(extra)
	})
	return &egress.Gateway{Rules: rules, Proxy: egress.Proxy{URL: network.Proxy, Except: network.NoProxy, Roots: trusted}}
}

func errNoAnswer(cause error) error {
	return hint.With(fmt.Errorf("the sandbox's guest did not answer: %w", cause), "try again; with an engine, see its log")
}
