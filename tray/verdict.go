package tray

import (
	"context"
	"time"

	"mcp-sandbox/installer/manage"
)

// recheckBare is how often a server that is running unsandboxed is looked for again, since its end changes no file.
// Otherwise the guard's look, once a minute, brings the next verdict.
const recheckBare = 3 * time.Second

func (c *controller) askForVerdict() {
	select {
	case c.asked <- struct{}{}:
	default:
	}
}

// judge sends a verdict each time that one is asked for. It runs beside the loop, as listing processes can take a while.
func (c *controller) judge(ctx context.Context) {
	var poller manage.Poller
	var again <-chan time.Time
	for {
		select {
		case <-c.asked:
		case <-again:
		case <-ctx.Done():
			return
		}
		verdict := poller.Status(c.dir, *c.configs.Load()) // the first to ask is the guard, with its report
		if again = nil; len(verdict.Of(manage.Process)) > 0 {
			again = time.After(recheckBare)
		}
		select {
		case c.verdicts <- verdict:
		case <-ctx.Done():
		}
	}
}

func (c *controller) take(verdict manage.Verdict) {
	c.announceChanges(verdict)
	c.state.Verdict = verdict
}
