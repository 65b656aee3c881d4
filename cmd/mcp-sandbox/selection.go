package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/internal/state"
)

// bindSelection declares the flags that the commands on configs share.
func bindSelection(cmd *cobra.Command, sel *installer.Selection) {
	var ids []string
	for _, c := range clients.All() {
		ids = append(ids, c.ID)
	}
	cmd.Flags().StringVar(&sel.Client, "client", "", "only the client with this `id`, such as cursor")
	cmd.Flags().StringVar(&sel.Config, "config", "", "only this config `file`")
	_ = cmd.RegisterFlagCompletionFunc("client", cobra.FixedCompletions(ids, cobra.ShellCompDirectiveNoFileComp))
}

// installerFor checks the selection's flags, and returns the installer and the user's home.
func installerFor(sel installer.Selection) (*installer.Installer, string, error) {
	if sel.Client != "" {
		if _, err := clients.ByID(sel.Client); err != nil {
			return nil, "", usageError{err}
		}
	}
	dir, err := state.Find("")
	if err != nil {
		return nil, "", err
	}
	return installer.New(dir).Here(), dir.Home, nil
}
