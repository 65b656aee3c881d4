package bridge

import (
	"cmp"
	"time"

	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/bridge/mcp/relay"
)

// recordTo returns the relay's Record. client is the id that the entry gives, and stands before the client's own word.
func recordTo(log *calls.Writer, client string) func(relay.Ended) {
	return func(e relay.Ended) {
		log.Add(calls.Record{
			Time: e.Arrived, Client: cmp.Or(client, e.Client), Tool: e.Tool, Outcome: calls.Outcome(e.Ending),
			Ran: e.Ran, MS: time.Since(e.Arrived).Milliseconds(),
		})
	}
}
