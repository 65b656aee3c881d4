package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/running"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/hint"
	"mcp-sandbox/internal/screen"
	"mcp-sandbox/internal/state"
)

func newPs() *cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:     "ps",
		Short:   "List the sandboxes",
		Example: "  mcp-sandbox ps\n  mcp-sandbox ps --watch --json",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			show := func(status running.Status) error {
				s := stdout(cmd)
				if watch && s.Terminal() {
					s.Clear()
				}
				printSandboxes(s, status)
				return s.Err()
			}
			if asJSON {
				show = func(status running.Status) error { return json.NewEncoder(cmd.OutOrStdout()).Encode(status) }
			}
			if watch {
				reapLeftovers(cmd, dir)
				return watchStatus(dir, show, !asJSON && stdout(cmd).Terminal())
			}
			status, unread := running.List(dir)
			if err := show(status); err != nil {
				return err
			}
			reapLeftovers(cmd, dir)
			return unread
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, one object a line")
	cmd.Flags().BoolVar(&watch, "watch", false, "keep showing changes")
	return cmd
}

// reapLeftovers only warns, and does not wait long: the list is right without it.
func reapLeftovers(cmd *cobra.Command, dir state.Dir) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	if err := running.Reap(ctx, dir); err != nil {
		errorLabel(screen.New(cmd.ErrOrStderr())).Note("cleaning up after a bridge that has gone: " + hint.Text(err))
	}
}

// watchStatus redraws a terminal every second, and otherwise prints each change.
func watchStatus(dir state.Dir, show func(running.Status) error, redraw bool) error {
	var last []byte
	for ; ; time.Sleep(time.Second) {
		status, err := running.List(dir)
		if err != nil {
			return err
		}
		now, err := json.Marshal(status)
		if err != nil {
			return err
		}
		if !redraw && bytes.Equal(now, last) {
			continue
		}
		last = now
		if err := show(status); err != nil {
			return err
		}
	}
}

func printSandboxes(s screen.Screen, status running.Status) {
	table := s.Table("NAME", "CLIENT", "BACKEND", "STATE", "UP", "LEFT", "ID").Colour("STATE").Spare("UP", "ID")
	tones := map[running.State]screen.Tone{running.Starting: screen.Warn, running.Running: screen.Good, running.Asleep: screen.Faint}
	in := map[running.State]int{}
	for _, b := range status.Sandboxes {
		in[b.State]++
		table.Add(tones[b.State], b.Name, cmp.Or(b.Client, "-"), b.Tier, string(b.State), distance(b.StartedAt), distance(b.ExpiresAt), b.ID)
	}
	if s.Terminal() && status.Paused {
		s.Verdict(screen.Warn, killSwitchIsOn)
		s.Gap()
	} else if s.Terminal() && !table.Empty() {
		s.Verdict(screen.Plain, "%s", clauses(
			counted(in[running.Running], "server", "is running", "are running"),
			counted(in[running.Starting], "server", "is starting", "are starting"),
			counted(in[running.Asleep], "server", "is asleep", "are asleep")))
		s.Gap()
	}
	if table.Empty() {
		s.Line("No sandboxes. A client starts one when it launches a sandboxed server.")
	}
	if table.Flush(); status.Paused && !s.Terminal() {
		s.Line(killSwitchIsOn)
	}
}

// distance says how far t is from now, to the second only when that is near.
func distance(t *time.Time) string {
	if t == nil {
		return "-"
	}
	d := time.Until(*t).Abs()
	if d >= time.Hour {
		d = d.Round(time.Minute)
	}
	return duration.Format(d.Round(time.Second))
}
