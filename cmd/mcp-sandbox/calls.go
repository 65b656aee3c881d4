package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/launch"
	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/bridge/logs/calls"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/peek"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

// latestCalls is how many a terminal is shown, unless --since says which.
const latestCalls = 50

func newCalls() *cobra.Command {
	var since duration.Value
	var follow, asJSON bool
	cmd := &cobra.Command{
		Use:   "calls [NAME]",
		Short: "List the tool calls that servers have had",
		Long: "List the tool calls of one server or of all, oldest first. Arguments and results are never recorded.\n" +
			"A refused call has not reached its server. With (ran), it has, and failed after the sandbox refused a host or a path.",
		Example:           "  mcp-sandbox calls\n  mcp-sandbox calls github --since 2h --json\n  mcp-sandbox calls --follow",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completePolicies,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, args []string) error {
			var filter calls.Filter
			var namesakes installer.Namesakes
			if len(args) > 0 {
				namesakes, _ = installer.New(dir).Namesakes(args[0]) // scan reports a config that cannot be read
				filter.Names = append(namesakes.Policies, args[0], launch.SafeName(args[0]))
			}
			if since.Duration > 0 {
				filter.Since = time.Now().Add(-since.Duration)
			}
			log := calls.NewReader(dir, filter)
			found, err := log.Next()
			// A server that was launched with no name has a log and no policy.
			if err == nil && len(args) > 0 && len(found.Calls)+len(namesakes.Policies) == 0 && !peek.Exists(logs.Path(dir, args[0])) {
				if _, err := policy.Load(dir, args[0]); err != nil {
					return err
				}
			}
			show := func(records []calls.Record) error { return printCallsJSON(cmd.OutOrStdout(), records) }
			if !asJSON {
				s := stdout(cmd)
				found.Calls, show = introduceCalls(s, found.Calls, since), callTable(s)
			}
			for {
				err = cmp.Or(show(found.Calls), err)
				if found.Lost > 0 {
					screen.New(cmd.ErrOrStderr()).In(screen.Warn).Line("mcp-sandbox: %s could not be recorded, as the log's disk was full or failed", screen.Count(int(found.Lost), "call"))
				}
				if err != nil || !follow {
					return err
				}
				time.Sleep(250 * time.Millisecond)
				found, err = log.Next()
			}
		}),
	}
	cmd.Flags().Var(&since, "since", "only the calls of the last `DURATION`, such as 15m, 2h or 7d")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new calls")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one object a line")
	return cmd
}

func printCallsJSON(w io.Writer, records []calls.Record) error {
	buffered := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffered)
	for _, r := range records {
		if err := encoder.Encode(r); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// introduceCalls sums the records up for a terminal, and returns those to list.
func introduceCalls(s screen.Screen, records []calls.Record, since duration.Value) []calls.Record {
	when := "on record"
	if since.Duration > 0 {
		when = "in the last " + since.String()
	}
	if len(records) == 0 {
		s.Line("No calls %s.", when)
	}
	if len(records) == 0 || !s.Terminal() {
		return records
	}
	with := map[calls.Outcome]int{}
	for _, r := range records {
		with[r.Outcome]++
	}
	s.Verdict(screen.Plain, "%s %s: %d ok, %d failed, %d refused, %d timed out.",
		screen.Count(len(records), "call"), when, with[calls.OK], with[calls.Error], with[calls.Refused], with[calls.Timeout])
	if since.Duration == 0 && len(records) > latestCalls {
		s.Line("These are the last %d. For more, add --since, or pipe the output.", latestCalls)
		records = records[len(records)-latestCalls:]
	}
	s.Gap()
	return records
}

// callTable returns a function that adds rows to one table.
func callTable(s screen.Screen) func([]calls.Record) error {
	table := s.Table("TIME", "SERVER", "CLIENT", "TOOL", "OUTCOME", "TOOK").Colour("OUTCOME").Cut("SERVER", "CLIENT", "TOOL").Spare("CLIENT")
	tones := map[calls.Outcome]screen.Tone{calls.OK: screen.Good, calls.Error: screen.Bad, calls.Refused: screen.Warn, calls.Timeout: screen.Bad}
	layout := time.RFC3339
	if s.Terminal() {
		layout = "01-02 15:04:05"
	}
	return func(records []calls.Record) error {
		for _, r := range records {
			took := fmt.Sprintf("%dms", r.MS)
			if s.Terminal() && r.MS >= 10_000 {
				took = duration.Format((time.Duration(r.MS) * time.Millisecond).Round(time.Second))
			}
			table.Add(tones[r.Outcome], r.Time.Local().Format(layout), r.Name, cmp.Or(r.Client, "-"), cmp.Or(r.Tool, "-"), r.Result(), took)
		}
		table.Flush()
		return s.Err()
	}
}
