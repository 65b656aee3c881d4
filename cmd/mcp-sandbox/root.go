package main

import "github.com/spf13/cobra"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "mcp-sandbox",
		Short:         "Run MCP servers where they cannot reach your files, secrets or local network",
		Example:       "  mcp-sandbox status\n  mcp-sandbox sandbox-all",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	addGroup(root, "Configs",
		newStatus(),
		newOpen(),
		newScan(),
		newSandboxAll(),
		newAdd(),
		newUndo(),
		newExempt(),
		newUpdate(),
		newGuard(),
		newEnforce(),
	)
	addGroup(root, "Sandboxes",
		newRun(),
		newPs(),
		newCalls(),
		newLogs(),
		newExtend(),
		newKill(),
		newResume(),
	)
	addGroup(root, "Access",
		newShow(),
		newAllow(),
		newDeny(),
		newApprove(),
	)
	addGroup(root, "Setup",
		newAutostart(),
		newDoctor(),
		newConfig(),
		newLogin(),
		newUninstall(),
		newVersion(),
	)
	addCompletion(root, "Setup")
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
