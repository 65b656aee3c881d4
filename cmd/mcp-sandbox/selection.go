package main

import (
	"github.com/spf13/cobra"

	"mcp-sandbox/clients"
	"mcp-sandbox/installer"
	"mcp-sandbox/installer/manage"
	"mcp-sandbox/internal/plain"
	"mcp-sandbox/internal/state"
)

// bindSelection declares the flags that the commands on configs share.
func bindSelection(cmd *cobra.Command, sel *installer.Selection) {
	cmd.Flags().StringVar(&sel.Client, "client", "", "only the client with this `id`, such as cursor")
	cmd.Flags().StringVar(&sel.Config, "config", "", "only this config `file`")
	cmd.Flags().String("only", "", "only the entry that status or the tray showed")
	_ = cmd.Flags().MarkHidden("only")
	completeClients(cmd)
}

func completeClients(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("client", func(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
		for _, c := range clients.All() {
			ids = append(ids, c.ID)
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	})
}

// selectionFlags repeats a selection's flags, for a command that the user is told to run next.
func selectionFlags(sel installer.Selection) (flags string) {
	if sel.Client != "" {
		flags += " --client " + sel.Client
	}
	if sel.Config != "" {
		flags += " --config " + plain.Word(sel.Config)
	}
	return flags
}

// onConfigs is action for a command on the selected configs. Its arguments are the names in the selection.
func onConfigs(sel *installer.Selection, body func(*cobra.Command, *installer.Installer, configPrinter) error) func(*cobra.Command, []string) error {
	return action(func(cmd *cobra.Command, names []string) error {
		if _, err := clients.ByID(sel.Client); err != nil && sel.Client != "" {
			return manage.Invalid(err)
		}
		dir, err := state.Find("")
		if err != nil {
			return err
		}
		sel.Names = names
		row, _ := cmd.Flags().GetString("only")
		*sel = sel.Row(row)
		return body(cmd, installer.New(dir), newConfigPrinter(cmd, dir))
	})
}
