package bridge

import "time"

// latestMonitor is the relay's Monitor. It speaks for the latest sandbox, even if that has ended.
type latestMonitor struct{ supervisor *supervisor }

func (l latestMonitor) AwaitsUser() bool {
	m, a := l.supervisor.latest.Load(), l.supervisor.asker
	return m != nil && m.SigningIn() || a != nil && a.Holding()
}

func (l latestMonitor) Explain(since time.Time, values []string, complaint string) (note string, during bool) {
	if m := l.supervisor.latest.Load(); m != nil {
		note, during = m.Explain(since, values, complaint)
	}
	return l.supervisor.transcript.Mask(note), during
}

func (l latestMonitor) Overlooked(since time.Time, arguments []byte) string {
	if m := l.supervisor.latest.Load(); m != nil {
		return l.supervisor.transcript.Mask(m.Overlooked(since, arguments))
	}
	return ""
}

func (l latestMonitor) Roots(paths []string) (seen, others []string) {
	if m := l.supervisor.latest.Load(); m != nil {
		return m.Roots(paths)
	}
	return paths, nil
}
