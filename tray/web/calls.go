package web

import (
	"slices"
	"sync"
	"time"

	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/installer/guard"
)

const (
	latestCalls = 10
	longestSpan = 7 * 24 * time.Hour
)

// span is a stretch of time up to now.
type span struct {
	Name, Label, Ago string
	length           time.Duration
	bars             int
}

func spans() []span {
	return []span{{"hour", "Hour", "An hour ago", time.Hour, 60}, {"day", "Day", "24 hours ago", 24 * time.Hour, 48}, {"week", "Week", "7 days ago", longestSpan, 56}}
}

type callsView struct {
	Spans         []span
	Span          span
	Bars          []bar
	Tallest       int
	Total, Failed int
	Latest        []callRow
	Lost          int64
	Unread        error
}

// bar counts the calls of one part of the span. Failed are those of All that did not succeed.
type bar struct{ All, Failed int }

type callRow struct {
	When, Tool, Client string
	Outcome            pill
	MS                 int64
}

// callCache follows the log for the server that was last looked at, so that it is not read anew at each refresh.
type callCache struct {
	mu     sync.Mutex
	name   string
	reader *calls.Reader
	found  calls.Found
}

func (p *Page) callsOf(name, spanName string) callsView {
	c, now := &p.calls, time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.name != name {
		c.name, c.found, c.reader = name, calls.Found{}, calls.NewReader(p.dir, calls.Filter{Names: []string{name}, Since: now.Add(-longestSpan)})
	}
	fresh, err := c.reader.Next()
	c.found.Calls, c.found.Lost = append(c.found.Calls, fresh.Calls...), c.found.Lost+fresh.Lost
	if len(fresh.Calls) > 0 { // a slow call is recorded after those that came later
		slices.SortStableFunc(c.found.Calls, func(a, b calls.Record) int { return a.Time.Compare(b.Time) })
	}
	v := chart(c.found.Calls, spanName, now)
	v.Lost, v.Unread = c.found.Lost, err
	return v
}

// chart counts the calls, which are oldest first, in the span of that name, or in the last day.
func chart(all []calls.Record, spanName string, now time.Time) callsView {
	v := callsView{Spans: spans(), Span: spans()[1]}
	if i := slices.IndexFunc(v.Spans, func(s span) bool { return s.Name == spanName }); i >= 0 {
		v.Span = v.Spans[i]
	}
	v.Bars = make([]bar, v.Span.bars)
	for _, call := range slices.Backward(all) {
		age := max(0, now.Sub(call.Time))
		if age >= v.Span.length {
			break
		}
		b := &v.Bars[v.Span.bars-1-int(age/(v.Span.length/time.Duration(v.Span.bars)))]
		b.All, v.Total = b.All+1, v.Total+1
		outcome := pill{"OK", good}
		if call.Outcome != calls.OK {
			b.Failed, v.Failed = b.Failed+1, v.Failed+1
			outcome = pill{map[calls.Outcome]string{calls.Error: "Error", calls.Refused: "Refused", calls.Timeout: "Timeout"}[call.Outcome], bad}
			if call.Ran {
				outcome.Text += " (ran)"
			}
		}
		if v.Tallest = max(v.Tallest, b.All); len(v.Latest) < latestCalls {
			v.Latest = append(v.Latest, callRow{
				call.Time.Local().Format("Mon 15:04:05"), call.Tool, guard.ClientName(call.Client), outcome, call.MS,
			})
		}
	}
	return v
}
