package bridge

import (
	"cmp"
	"context"
	"io"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/sandbox"
	"mcp-sandbox/bridge/store"
)

// Newest asks the registry what an update would move a server to. Its sandboxes are on record, so the kill switch
// holds for them.
func Newest(ctx context.Context, request sandbox.Request) (store.Newest, error) {
	s := newSupervisor(ctx, request, io.Discard)
	defer s.close()
	inputs, err := s.admit(ctx)
	if err != nil {
		return store.Newest{}, s.explain(err)
	}
	if !inputs.Policy.Traits().Shares {
		return store.Newest{Skipped: "it runs in the cloud, where only an install can tell"}, nil
	}
	lease, err := s.begin(inputs)
	if err != nil {
		return store.Newest{}, s.explain(err)
	}
	ctx, callOff := context.WithTimeout(ctx, startLimit)
	defer callOff()
	leased := newLeasedSandbox(s, inputs, lease)
	go leased.obey(callOff)
	newest, err := sandbox.Newest(ctx, inputs, driver.Hooks{ID: lease.ID, Stderr: io.Discard, Event: func(string) {}, Progress: io.Discard, Created: leased.created})
	leased.end(ctx.Err() != nil || !leased.confirmGone())
	if err != nil {
		return newest, s.explain(cmp.Or(lease.Revoked(), ctx.Err(), err))
	}
	return newest, nil
}
