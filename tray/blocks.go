package tray

import (
	"context"
	"errors"
	"os"
	"slices"

	"mcp-sandbox/bridge/access"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/clients"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/tray/menu"
)

// onBlock finds the block of a row at once, while the loop still has the state to itself.
func (c *controller) onBlock(ctx context.Context, action menu.Action) func() error {
	blocks := c.state.Blocks
	i := slices.IndexFunc(blocks, func(b access.Blocked) bool { return menu.BlockID(b) == action.Target })
	return func() error {
		if i < 0 {
			return hint.With(errors.New("that refusal is no longer on record"), "mcp-sandbox show %s", action.Name)
		}
		b := blocks[i]
		if action.Verb == menu.Dismiss {
			return access.Dismiss(c.dir, b.Server, b.ID())
		}
		rules, err := machine.Rules(c.dir, os.Environ(), clients.UserPaths(clients.Host(c.dir.Home)))
		if err != nil {
			return err
		}
		return access.Allow(ctx, c.dir, rules, b.Server, b.Block)
	}
}
