package local

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/docker/go-units"

	"mcp-sandbox/bridge/driver"
	"mcp-sandbox/bridge/guest/wire"
	"mcp-sandbox/internal/hint"
)

// Counted is an Isolated whose cgroup its guest cannot see.
type Counted interface{ Hits() wire.Hits }

// LimitSince implements driver.Inbound.
func (s *sandbox) LimitSince(complaint string) error {
	s.counting.Lock()
	defer s.counting.Unlock()
	now := wire.Hits{}
	maps.Copy(now, s.guestHits)
	if s.counted != nil {
		maps.Copy(now, s.counted.Hits())
	}
	hit := now.Since(s.toldHits)
	// A folder that stays full fails each write anew.
	noSpace := strings.Contains(complaint, "ENOSPC") || strings.Contains(strings.ToLower(complaint), "no space left")
	if s.toldHits = now; noSpace && now[wire.Tmp] > 0 {
		hit = cmp.Or(hit, wire.Tmp)
	}
	if hit != "" {
		return s.limitError(hit)
	}
	// Where no cgroup counts, or the server has removed what it could not finish, its words are the only sign.
	if hit = driver.LimitIn(complaint); noSpace {
		hit = wire.Tmp
	}
	if hit == "" {
		return nil
	}
	return fmt.Errorf("it may be that %w", s.limitError(hit))
}

// limitError names a limit and its setting. It is nil for no limit.
func (s *sandbox) limitError(hit wire.Limit) error {
	memory, _ := s.limits.Memory.MarshalText()
	switch hit {
	case wire.Memory:
		next := "raise limits.memory in " + s.limits.File
		if s.engine != nil && s.engine.MemoryAdvice() != "" {
			next += "; " + s.engine.MemoryAdvice()
		}
		return hint.Harmless(fmt.Errorf("the server ran out of memory (its limit is %s)", memory), "%s", next)
	case wire.Processes:
		return hint.Harmless(fmt.Errorf("the server ran into its process limit (%d, threads included)", s.limits.Processes), "raise limits.processes in %s", s.limits.File)
	case wire.Tmp:
		size := units.BytesSize(float64(Spec{Memory: int64(s.limits.Memory)}.TmpSize()))
		return hint.Harmless(fmt.Errorf("the server filled its /tmp (its limit is %s, a quarter of its memory)", size), "raise limits.memory in %s", s.limits.File)
	}
	return nil
}
