package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"mcp-sandbox/bridge/backend/e2b"
	"mcp-sandbox/bridge/egress"
	"mcp-sandbox/bridge/wire"
	"mcp-sandbox/internal/hint"
)

// rulesEvery is how soon `allow` and `deny` reach E2B's firewall.
const rulesEvery = 500 * time.Millisecond

// cloudServer is the Control of a server on E2B.
type cloudServer struct {
	vm      *e2b.VM
	process *e2b.Process
	rules   func() egress.Rules
	event   func(string)
	applied e2b.Firewall // a new VM's is open
	said    tail

	deadline atomic.Int64
	killed   atomic.Bool
	done     chan struct{}
	exit     Exit
}

func (s *cloudServer) SetDeadline(t time.Time) (time.Time, error) {
	granted, err := s.vm.SetDeadline(t)
	if err == nil {
		s.deadline.Store(granted.UnixNano())
	}
	return granted, err
}

func (s *cloudServer) Terminate() { go func() { _ = s.process.Terminate() }() }

func (s *cloudServer) Kill() {
	s.killed.Store(true)
	s.process.Detach()
}

func (s *cloudServer) Wait() Exit {
	<-s.done
	return s.exit
}

// applyRules brings the firewall into line with the policy. After an error the server must not go on.
func (s *cloudServer) applyRules(ctx context.Context) error {
	f, looser, err := firewallOf(s.rules())
	if err != nil || f.Equal(s.applied) {
		return err
	}
	if err := s.vm.SetFirewall(ctx, f); err != nil {
		return err
	}
	s.applied = f
	for _, note := range looser {
		s.event("not enforced: " + note)
	}
	return nil
}

func (s *cloudServer) watchRules(ctx context.Context) error {
	ticker := time.NewTicker(rulesEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := s.applyRules(ctx); err != nil && ctx.Err() == nil {
			s.process.Detach()
			return fmt.Errorf("the sandbox was ended, as its new network rules could not be applied: %w", err)
		}
	}
}

func (s *cloudServer) follow() {
	defer close(s.done)
	ctx, stop := context.WithCancel(context.Background())
	unapplied := make(chan error, 1)
	go func() { unapplied <- s.watchRules(ctx) }()
	code, lost := s.process.Wait()
	stop()
	if s.exit.Code = code; lost != nil {
		s.exit.Code = killedCode
	}
	s.exit.Expired = s.exit.Code == killedCode && time.Now().UnixNano() >= s.deadline.Load()
	if s.exit.Code != 0 && !s.exit.Expired && !s.killed.Load() {
		if s.exit.Cause = cmp.Or(<-unapplied, lost); s.exit.Cause == nil && limitIn(s.said.String()) == wire.Memory {
			s.exit.Cause = hint.With(errors.New("the server ran out of memory"), "use a --template with more; the base one has 512 MiB")
		}
	}
	if err := s.vm.Remove(); err != nil {
		s.event(hint.Text(err))
		s.exit.Cause = cmp.Or(s.exit.Cause, err)
	}
}
