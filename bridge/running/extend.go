package running

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"mcp-sandbox/bridge/backend"
	"mcp-sandbox/bridge/policy/system"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/state"
)

// extension holds a time and not a length, so that acting on it twice does no harm.
type extension struct {
	Format int       `json:"format"`
	Until  time.Time `json:"until"`
}

// Extend moves the deadline of the running sandboxes with that name or ID, and returns them as they then are.
func Extend(ctx context.Context, dir state.Dir, name string, by time.Duration) ([]Sandbox, error) {
	unlock, err := dir.Lock(ctx, "extend")
	if err != nil {
		return nil, err
	}
	defer unlock()
	records, err := readRecords(dir)
	records = slices.DeleteFunc(records, func(r record) bool { return r.stale || !r.is(name) })
	if len(records) == 0 {
		return nil, errors.Join(unknown(name), err)
	}
	records = slices.DeleteFunc(records, func(r record) bool { return r.row(dir).ExpiresAt == nil })
	if len(records) == 0 {
		ceiling, _ := system.Load(dir.Home) // its next launch reports the error
		return nil, hint.With(fmt.Errorf("%s has no running sandbox to extend", name), "its next one gets a full time to live; %s",
			ceiling.Lengthen(0, "to lengthen that, raise ttl in its policy"))
	}
	var extended []Sandbox
	for _, r := range records {
		s, failed := extend(ctx, dir, r, r.ExpiresAt.Add(by))
		err = errors.Join(err, failed)
		if failed == nil {
			extended = append(extended, s)
		}
	}
	return extended, err
}

func extend(ctx context.Context, dir state.Dir, r record, until time.Time) (Sandbox, error) {
	if err := r.refuseUntil(dir, until); err != nil {
		return Sandbox{}, fmt.Errorf("%s was not extended: %w", r.Sandbox, err)
	}
	request := path(dir, r.ID, extendExt)
	if err := writeJSON(request, extension{format, until}); err != nil {
		return Sandbox{}, err
	}
	defer os.Remove(request)
	poll(ctx, func() bool { return !exists(request) })
	now, err := readRecord(dir, r.key)
	running := err == nil && now.ID == r.ID && now.ExpiresAt != nil
	switch {
	case running && !now.ExpiresAt.Before(*stamp(until)):
		return now.Sandbox, nil
	case running && !backend.TraitsOf(now.Backend).Local:
		ends := now.ExpiresAt.Local().Format(time.TimeOnly)
		err = fmt.Errorf("%s ends at %s: your E2B plan allows no longer, or E2B did not answer in time", r.Sandbox, ends)
	default:
		err = fmt.Errorf("%s was not extended: it has ended, or its bridge does not respond", r.Sandbox)
	}
	return Sandbox{}, hint.With(err, "mcp-sandbox logs %s", r.Name)
}

// refuseUntil refuses a deadline that is later than the machine policy lets a sandbox last.
func (s Sandbox) refuseUntil(dir state.Dir, until time.Time) error {
	ceiling, err := system.Load(dir.Home)
	if err != nil || s.StartedAt == nil {
		return err
	}
	return ceiling.RefuseLife(until.Sub(*s.StartedAt))
}

// Renew acts on the user's request for more time, if there is one. Move must give the sandbox its new deadline.
func (l *Lease) Renew(move func(deadline time.Time) error) error {
	request := path(l.registration.dir, l.ID, extendExt)
	if !exists(request) {
		return nil
	}
	// Its removal tells the user that the record has the outcome.
	defer os.Remove(request)
	var e extension
	if err := state.ReadJSON(request, format, &e, &e.Format); err != nil {
		return err
	}
	l.registration.mu.Lock()
	now := l.registration.record.Sandbox
	l.registration.mu.Unlock()
	if err := now.refuseUntil(l.registration.dir, e.Until); err != nil {
		return err
	}
	if err := move(e.Until); err != nil {
		return err
	}
	return l.Running(e.Until)
}
