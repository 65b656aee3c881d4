package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/running"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/duration"
	"mcp-sandbox/internal/state"
)

func newExtend() *cobra.Command {
	return &cobra.Command{
		Use:               "extend NAME DURATION",
		Short:             "Give a running sandbox more time",
		Long:              "Add to the time to live of the running sandboxes with this name or id. Later ones get the usual time.",
		Example:           "  mcp-sandbox extend github 2h",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeSandboxes,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			by, err := duration.Parse(args[1])
			if err != nil {
				return manage.Invalid(err)
			}
			dir, err := state.Find("")
			if err != nil {
				return err
			}
			name, err := policyName(dir, args[0])
			if err != nil {
				return err
			}
			extended, err := running.Extend(cmd.Context(), dir, name, by)
			for _, s := range extended {
				stdout(cmd).Line("%s has %s left.", s, distance(s.ExpiresAt))
			}
			return err
		}),
	}
}
