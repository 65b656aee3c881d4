package screen

import (
	"fmt"
	"testing"
)

func TestProgressIsOneLineOnATerminalAndWarningsStay(t *testing.T) {
	work := func(s Screen) {
		s.escapes = s.Terminal()
		report, erase := s.Progress()
		report.Begin(1, 2, "Starting %s", "a\x1b")
		fmt.Fprintln(report, "pulling b")
		fmt.Fprintln(report, "pulling b: 3MB so far")
		fmt.Fprint(report, "warning: a script failed:\nwhy\n")
		erase()
		erase()
	}
	const over, warning = "\r\x1b[K", "warning: a script failed:\n         why\n"
	const step, counted = over + `[1/2] Starting a\x1b`, over + `[1/2] Starting a\x…: pulling b: 3MB so…`
	for width, want := range map[int]string{
		40: step + step + ": pulling b" + counted + over + warning + counted + over,
		0:  `Starting a\x1b` + "\npulling b\n" + warning,
	} {
		if got := printed(width, work); got != want {
			t.Errorf("at width %d:\n%q\nwant:\n%q", width, got, want)
		}
	}
}
