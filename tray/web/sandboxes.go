package web

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"mcp-sandbox/bridge/running"
)

func (p *Page) killAll(ctx context.Context, _ url.Values) (reply, error) {
	if _, err := running.KillAll(ctx, p.dir); err != nil {
		return reply{}, fmt.Errorf("the kill switch did not stop everything: %w", err)
	}
	return reply{Said: "Every sandbox has ended, and none starts until you resume."}, nil
}

func (p *Page) resume(context.Context, url.Values) (reply, error) {
	return reply{Said: "The kill switch is off. Open clients get fresh sandboxes at their next request."}, running.Resume(p.dir)
}

func (p *Page) kill(ctx context.Context, form url.Values) (reply, error) {
	_, err := running.Kill(ctx, p.dir, form.Get("id"))
	return reply{Said: "The sandbox has ended. Its client gets a fresh one at its next request."}, err
}

func (p *Page) extend(ctx context.Context, form url.Values) (reply, error) {
	_, err := running.Extend(ctx, p.dir, form.Get("id"), time.Hour)
	return reply{Said: "The sandbox has an hour more."}, err
}
