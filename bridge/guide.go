package bridge

import "time"

// guide is the relay's Guide. It speaks for the latest sandbox, even if that has ended.
type guide struct{ host *host }

func (g guide) AwaitsUser() bool {
	process := g.host.latest.Load()
	return process != nil && process.SigningIn()
}

func (g guide) Explain(since time.Time, values []string, complaint string) string {
	if process := g.host.latest.Load(); process != nil {
		return g.host.transcript.Mask(process.Explain(since, values, complaint))
	}
	return ""
}

func (g guide) Roots(paths []string) (seen, others []string) {
	if process := g.host.latest.Load(); process != nil {
		return process.Roots(paths)
	}
	return paths, nil
}
