package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/policy"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/state"
)

func newDeny() *cobra.Command {
	var change policy.Change
	cmd := &cobra.Command{
		Use:   "deny NAME",
		Short: "Take a host, a path, a tool or the network away from a server",
		Long: "Take a host, a path or the network away from a server. A sandbox that is running loses hosts and ports within\n" +
			"a second, and is ended if it can see the path. It holds for every entry of that name, in any client, and outlasts\n" +
			"changes to the entry. A path may be a pattern with *, ?, [abc] and **, and need not exist yet.\n" +
			"A tool leaves the list, and its next call is refused.",
		Example: "  mcp-sandbox deny fetch --host '*.example.com'\n" +
			"  mcp-sandbox deny files --path ~/notes/private\n" +
			"  mcp-sandbox deny files --path '**/.env' --path '*.pem'\n" +
			"  mcp-sandbox deny github --env GITHUB_TOKEN\n" +
			"  mcp-sandbox deny files --tool write_file\n" +
			"  mcp-sandbox deny memory --net none",
		RunE: grantAction(&change, func(cmd *cobra.Command, dir state.Dir, name string) (manage.Changed, error) {
			return manage.Deny(cmd.Context(), dir, name, change)
		}),
	}
	bindChange(cmd, &change, "public leaves only the listed hosts; allowlist or none leaves no network")
	return cmd
}
