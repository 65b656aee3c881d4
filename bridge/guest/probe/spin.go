package probe

import "time"

// Spun is how a probe fared that kept a processor busy for twenty of the kernel's periods of 100 ms.
type Spun struct {
	Percent int // the most of a processor that it got in half a second
	// Stops counts the times that it ran freely for a quarter of a period, and then stood still for a good part of one. A
	// limit of half a processor does that in each period. Other work takes turns of a few milliseconds instead.
	Stops int
}

// spin goes by the gaps in the clock, since a kernel that is itself held back counts that time as the process's.
func spin(clock func() time.Duration) (s Spun) {
	const (
		windows, window       = 4, 500 * time.Millisecond
		gap, turn             = 200 * time.Microsecond, 5 * time.Millisecond
		freeRun, stop, period = 25 * time.Millisecond, 30 * time.Millisecond, 100 * time.Millisecond
	)
	var run time.Duration // since the last pause of a turn or more
	last := clock()
	for range windows {
		var ran time.Duration
		began := last
		for last-began < window {
			step := clock() - last
			if last += step; step < gap {
				ran, run = ran+step, run+step
			} else if step >= turn {
				if run >= freeRun && step >= stop && step < period {
					s.Stops++
				}
				run = 0
			}
		}
		s.Percent = max(s.Percent, int(100*ran/(last-began)))
	}
	return s
}
