package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/bridge/policy"
)

func newDeny() *cobra.Command {
	return grantCommand(&cobra.Command{
		Use:   "deny NAME",
		Short: "Take a host, a path or the network away from a server",
		Example: "  mcp-sandbox deny fetch --host '*.example.com'\n" +
			"  mcp-sandbox deny files --path ~/notes/private\n" +
			"  mcp-sandbox deny memory --net none",
	}, (*policy.Rules).Deny, "public leaves only the listed hosts; allowlist or none leaves no network")
}
