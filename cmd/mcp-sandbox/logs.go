package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/logs"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

func newLogs() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:               "logs NAME",
		Short:             "Show a server's stderr and its sandboxes' events",
		Example:           "  mcp-sandbox logs github\n  mcp-sandbox logs --follow github",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSandboxes,
		RunE: onServer(func(cmd *cobra.Command, dir state.Dir, name string) error {
			log, err := logs.Open(dir, name)
			if err != nil {
				return err
			}
			for ; ; time.Sleep(250 * time.Millisecond) {
				lines, err := log.Next()
				if err == nil {
					_, err = io.WriteString(cmd.OutOrStdout(), plain.Lines(string(lines)))
				}
				if err != nil || !follow {
					return err
				}
			}
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new lines")
	return cmd
}
