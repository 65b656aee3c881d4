package monitor

import (
	"context"
	"errors"
	"io"
	"sync"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/plan"
)

// Start has a driver start a finished plan, and stays with that sandbox. It fills in the hooks' Rules, Report and Refused.
func (m *Monitor) Start(ctx context.Context, d driver.Driver, p *plan.Plan, hooks driver.Hooks) (driver.Sandbox, error) {
	m.Equip(p)
	hooks.Rules, hooks.Report, hooks.Event = m.Egress, m.Report, func(text string) { m.TellOnce(text) }
	hooks.Refused, hooks.Stderr = m.RefusedPath, io.MultiWriter(m, hooks.Stderr)
	var search sync.WaitGroup
	search.Go(func() { m.NoteVariablesInCode(p) })
	server, err := d.Start(ctx, p, hooks)
	search.Wait()
	if unchecked, ok := errors.AsType[*driver.UncheckedError](err); ok {
		if err = m.searchInstead(p, unchecked.Why); err == nil {
			server, err = d.Start(ctx, p, hooks)
		}
	}
	if err != nil {
		return nil, err
	}
	m.noteBrowser(p.Browser)
	m.attend(server)
	return server, nil
}
