package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/backend/native"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// guestAnswers is how long a guest may take to start the server.
const guestAnswers = 30 * time.Second

// boot makes the sandbox of a plan, and returns once its process runs.
func (s *site) boot(ctx context.Context, p plan) (_ *Process, err error) {
	discard := func() { store.RemoveAll(p.scratch) }
	if p.home == "" {
		if p.home, err = s.makeHome(""); err != nil {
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
		discard()
		return nil, err
	}
	guest := &guestControl{limits: p.limits, policyFile: s.policyFile(), done: make(chan struct{}), remove: func() backend.Remains {
		defer discard()
		return box.Remove()
	}}
	process := &Process{Control: guest, copied: s.copies.folders()}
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
	var streams [3]*yamux.Stream
	for i := range streams {
		if streams[i], err = session.OpenStream(); err != nil {
			return errNoAnswer(err)
		}
	}
	gateway := s.gateway(p.rules)
	gateway.Report, gateway.Divert = p.keeper.report, p.divert
	go gateway.Serve(session)

	process.Deadline, spec.Remaining = time.Now().Add(p.ttl), p.ttl
	var report wire.Report
	if err = wire.Send(streams[0], spec); err == nil {
		err = wire.Receive(streams[0], wire.FromGuest, &report)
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
	guest.control, process.Stdin, process.Stdout = streams[0], streams[1], drained{streams[1]}
	if direct, ok := box.(piped); ok {
		if stdin, stdout := direct.Stdio(); stdin != nil {
			process.Stdin, process.Stdout = stdin, closedAtEnd{stdout}
		}
	}
	guest.deadline.Store(process.Deadline.UnixNano())
	p.keeper.attend(process, session)
	go guest.follow(drained{streams[2]}, p.stderr)
	return nil
}

func (s *site) gateway(rules func() egress.Rules) *egress.Gateway {
	network := s.machine.Network()
	return &egress.Gateway{Rules: rules, Proxy: egress.Proxy{URL: network.Proxy, Except: network.NoProxy}}
}

// piped is a sandbox whose server may have pipes straight from the bridge, which saves two hops or more on every message.
type piped interface {
	Stdio() (io.WriteCloser, io.ReadCloser)
}

type closedAtEnd struct{ io.ReadCloser }

func (c closedAtEnd) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	if err != nil {
		_, err = c.Close(), io.EOF
	}
	return n, err
}

func errNoAnswer(cause error) error {
	return hint.With(fmt.Errorf("the sandbox's guest did not answer: %w", cause), "try again; with an engine, see its log")
}

// drained reads a stream to the end of what has arrived, however the session ends.
type drained struct{ stream io.Reader }

func (d drained) Read(p []byte) (int, error) {
	n, err := d.stream.Read(p)
	if n > 0 || err == nil {
		return n, nil
	}
	return 0, io.EOF
}
