package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/live"
	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/internal/state"
)

func completePolicies(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if dir, err := state.Find(""); err == nil && len(args) == 0 {
		names = policy.Names(dir)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeSandboxes(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if dir, err := state.Find(""); err == nil {
		status, _ := live.List(dir)
		for _, s := range status.Sandboxes {
			names = append(names, s.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
