package sandbox

import (
	"context"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/plan"
	"mcp-sandbox/bridge/store"
	"mcp-sandbox/internal/wipe"
)

// Newest asks for the newest version of a server's package, from sandboxes like those of an install. The server is not
// started. The backend must have shares.
func Newest(ctx context.Context, in *plan.Inputs, hooks driver.Hooks) (store.Newest, error) {
	s, platform, err := openFor(ctx, in, hooks)
	if err != nil {
		return store.Newest{}, err
	}
	p, err := plan.Begin(ctx, in, platform)
	if err != nil {
		return store.Newest{}, err
	}
	if p.Install == nil {
		return store.Newest{Skipped: "its code is on this machine"}, nil
	}
	dir, err := driver.MakeScratch(s.machine.Dir, hooks.ID)
	if err != nil {
		return store.Newest{}, err
	}
	defer wipe.Folder(dir)
	return s.store(in.Policy, p).Newest(ctx, dir)
}
