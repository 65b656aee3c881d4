package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/running"
	"mcp-sandbox/internal/state"
)

func newResume() *cobra.Command {
	return &cobra.Command{
		Use:     "resume",
		Short:   "Let sandboxes start again after kill --all",
		Example: "  mcp-sandbox resume",
		Args:    cobra.NoArgs,
		RunE: inState(func(cmd *cobra.Command, dir state.Dir, _ []string) error {
			said := "The kill switch was not on."
			if running.Paused(dir) {
				said = "The kill switch is off. Open clients get fresh sandboxes at their next request."
			}
			if err := running.Resume(dir); err != nil {
				return err
			}
			stdout(cmd).Line("%s", said)
			return nil
		}),
	}
}
