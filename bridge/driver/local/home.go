package local

import (
	"cmp"
	"context"
	"slices"

	"mcp-sandbox/bridge/driver/local/home"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/bridge/machine"
	"mcp-sandbox/bridge/plan"
)

// placeHome adds to the specs the private home at the user's home path.
func placeHome(ctx context.Context, m *machine.Machine, p *plan.Plan, outer *Spec, inner *wire.Spec) (*home.Placed, error) {
	process := &inner.Process
	placed, err := home.Place(ctx, m.Dir, outer.ID, p, outer.Mounts, outer.Checked)
	if err != nil {
		return nil, err
	}
	if err := describeMounts(inner, placed.Mounts); err != nil {
		placed.Release()
		return nil, err
	}
	outer.Mounts = append(outer.Mounts, placed.Mounts...)
	slices.SortStableFunc(outer.Mounts, byPath)
	if outer.Checked {
		process.Shares = slices.Concat(placed.Rules, process.Shares)
		slices.SortStableFunc(process.Shares, func(a, b wire.Share) int { return cmp.Compare(a.Path, b.Path) })
	}
	return placed, nil
}

// withHome is a sandbox that holds its home and its temporary folder until it is removed.
type withHome struct {
	Isolated
	placed *home.Placed
	temp   string
}

func (w withHome) Remove() ExitDetails {
	defer TidyTemp(w.temp)
	defer w.placed.Release()
	return w.Isolated.Remove()
}
