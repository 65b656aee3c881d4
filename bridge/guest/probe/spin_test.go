package probe

import (
	"testing"
	"time"
)

func TestSpinTellsALimitFromABusyMachine(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		run, pause time.Duration
		want       Spun
	}{
		"a free processor":        {time.Hour, 0, Spun{100, 0}},
		"a limit of half":         {50 * ms, 50 * ms, Spun{50, 20}},
		"one rival":               {10 * ms, 10 * ms, Spun{50, 0}},
		"many rivals":             {5 * ms, 45 * ms, Spun{10, 0}},
		"work that outranks this": {250 * ms, 250 * ms, Spun{50, 0}},
	} {
		now := -100 * time.Microsecond
		got := spin(func() time.Duration {
			if now += 100 * time.Microsecond; now%(c.run+c.pause) > c.run {
				now += c.pause - 100*time.Microsecond
			}
			return now
		})
		if got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}
