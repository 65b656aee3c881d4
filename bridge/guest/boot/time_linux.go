package boot

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// mostDrift is how far the clock may be from the real-time clock, which has only whole seconds.
const mostDrift = 2 * time.Second

// keepTime sets the clock, and from then on has it follow the real-time clock, which QEMU reads from the host's. The
// machine's own stands still while the host sleeps, and the server would then find certificates not yet valid.
func keepTime(now time.Time) error {
	if err := setTime(now); err != nil {
		return fmt.Errorf("setting the clock: %w", err)
	}
	rtc, err := unix.Open("/dev/rtc0", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening the real-time clock: %w", err)
	}
	go func() {
		for range time.Tick(time.Second) {
			t, err := unix.IoctlGetRTCTime(rtc)
			if err != nil {
				continue
			}
			host := time.Date(int(t.Year)+1900, time.Month(t.Mon+1), int(t.Mday), int(t.Hour), int(t.Min), int(t.Sec), int(time.Second/2), time.UTC)
			if time.Since(host).Abs() > mostDrift {
				_ = setTime(host) // it is tried again
			}
		}
	}()
	return nil
}

func setTime(t time.Time) error {
	now := unix.NsecToTimeval(t.UnixNano())
	return unix.Settimeofday(&now)
}
